/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_hash_table.h>
#include <fluent-bit/flb_upstream.h>
#include <fluent-bit/flb_version.h>

#include "split_http.h"

/*
 * The client's default buffer of about 4 KB is too small for a reply that lists
 * rejected records, so it may grow to this.
 */
#define DEFAULT_REPLY_SIZE  4192
#define REPLY_SIZE          (64 * 1024)

static int was_reset(struct flb_connection *connection)
{
    return connection->net_error == ECONNRESET || connection->net_error == EPIPE;
}

static int classify(struct flb_split *split, struct flb_connection *connection,
                    struct flb_output_split_reply *reply,
                    struct flb_output_split_body *body)
{
    int classified;

    classified = flb_output_split_destination_classify(split->destination, reply, body);

    /* The server may have left some of the upload unread. */
    if (connection && (reply->reset || classified == FLB_OUTPUT_SPLIT_TOO_LARGE)) {
        flb_upstream_conn_recycle(connection, FLB_FALSE);
    }

    return classified;
}

int flb_split_http_do(struct flb_split *split, struct flb_http_client *c,
                      struct flb_oauth2 *oauth2, size_t *bytes,
                      struct flb_output_split_body *body, int *classified)
{
    int ret;
    int header_len = c->header_len;
    struct flb_output_split_reply reply = {0};

    if (c->resp.data_size_max > 0 && c->resp.data_size_max <= DEFAULT_REPLY_SIZE) {
        flb_http_buffer_size(c, REPLY_SIZE);
    }

#if FLB_VERSION_MAJOR >= 5
    ret = flb_http_do_with_oauth2(c, bytes, oauth2);
#else
    ret = flb_http_do(c, bytes);
#endif

    /* The headers are composed just before the first write. */
    if (ret != 0 && c->u_conn && c->header_len != header_len) {
        reply.reset = was_reset(c->u_conn);

        /* The clock starts after the last write: if it has not, one failed. */
        if (c->ts_start == 0 && c->u_conn->net_error != ETIMEDOUT) {
            reply.reset = FLB_TRUE;
            c->ts_start = time(NULL);
            c->last_read_ts = c->ts_start;
            flb_http_get_response_data(c, 0);
        }
    }

    reply.status = c->resp.status;
    if (ret == 0) {
        reply.text = c->resp.payload;
        reply.text_size = c->resp.payload_size;
    }
    else if (c->resp.headers_end) {
        reply.text = c->resp.headers_end;
        reply.text_size = c->resp.data + c->resp.data_len - c->resp.headers_end;
    }
    *classified = classify(split, c->u_conn, &reply, body);

    return ret;
}

/* A gRPC field is a trailer, or a header if the call ended before any message. */
static const char *grpc_field(struct flb_http_response *response, const char *name,
                              size_t *size)
{
    int i;
    void *value;
    struct flb_hash_table *tables[] = { response->trailer_headers, response->headers };

    for (i = 0; i < 2; i++) {
        if (tables[i] &&
            flb_hash_table_get(tables[i], name, strlen(name), &value, size) != -1) {
            return value;
        }
    }

    *size = 0;
    return NULL;
}

struct flb_http_response *flb_split_http_execute(struct flb_split *split,
                                                 struct flb_http_request *request,
                                                 struct flb_output_split_body *body,
                                                 int *classified)
{
    size_t size;
    const char *grpc_status;
    struct flb_http_response *result;
    struct flb_http_response *response = &request->stream->response;
    struct flb_http_client_session *session = request->stream->parent;
    struct flb_output_split_reply reply = {0};

    result = flb_http_client_request_execute(request);

    if (!result && session->connection) {
        reply.reset = was_reset(session->connection);

        /* A write failed: what the server said first may still be there. */
        if (reply.reset && request->stream->status == HTTP_STREAM_STATUS_SENDING_HEADERS) {
            cfl_sds_set_len(session->outgoing_data, 0);
            request->stream->status = HTTP_STREAM_STATUS_RECEIVING_HEADERS;
            flb_http_client_request_execute(request);
        }
    }

    reply.status = response->status;
    grpc_status = grpc_field(response, "grpc-status", &size);
    if (grpc_status) {
        reply.grpc_status = atoi(grpc_status);
        reply.text = grpc_field(response, "grpc-message", &reply.text_size);
    }
    else if (response->body) {
        reply.text = response->body;
        reply.text_size = cfl_sds_len(response->body);
    }
    *classified = classify(split, session->connection, &reply, body);

    return result;
}

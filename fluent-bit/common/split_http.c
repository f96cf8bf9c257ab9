/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_hash_table.h>
#include <fluent-bit/flb_io.h>
#include <fluent-bit/flb_upstream.h>
#include <fluent-bit/flb_version.h>

#include "split_http.h"
#include "split_lanes.h"

/* A reply may grow to this, whatever buffer_size is: 350,000 items of a bulk reply. */
#define MAX_REPLY_SIZE  (64 * 1024 * 1024)

/* Up to this size, copying a body costs less than a packet of its own. */
#define SMALL_BODY      (32 * 1024)

#define RETRY_AFTER     "\r\nRetry-After:"

__typeof__(flb_io_net_write) flb_split_net_write;

/* Lets the lane be unwound if it is abandoned in this exchange. */
static void wait_on(struct flb_connection *connection, struct flb_http_client *c)
{
    struct flb_split_lane *lane = flb_split_lane_current();

    if (lane) {
        lane->connection = connection;
        lane->client = c && c->body_len > 0 && c->body_len <= SMALL_BODY ? c : NULL;
    }
}

/* flb_http_client.c calls this for a request's head, and then for its body. */
int flb_split_net_write(struct flb_connection *connection, const void *data,
                        size_t size, size_t *written)
{
    int ret;
    char *whole;
    struct flb_split_lane *lane = flb_split_lane_current();
    struct flb_http_client *c = lane ? lane->client : NULL;

    if (!c || connection != c->u_conn) {
        return flb_io_net_write(connection, data, size, written);
    }
    if (data == c->body_buf) {
        *written = size;
        return size;
    }

    whole = data == c->header_buf ? flb_malloc(size + c->body_len) : NULL;
    if (!whole) {
        lane->client = NULL;
        return flb_io_net_write(connection, data, size, written);
    }
    memcpy(whole, data, size);
    memcpy(whole + size, c->body_buf, c->body_len);
    ret = flb_io_net_write(connection, whole, size + c->body_len, written);
    flb_free(whole);
    *written = size;

    return ret;
}

static void note_break(struct flb_output_split_reply *reply,
                       struct flb_connection *connection)
{
    reply->reset = connection->net_error == ECONNRESET || connection->net_error == EPIPE;
    reply->flags |= FLB_OUTPUT_SPLIT_REPLY_INCOMPLETE;
    if (connection->net_error == ETIMEDOUT) {
        reply->flags |= FLB_OUTPUT_SPLIT_REPLY_TIMED_OUT;
    }
    if (connection->ka_count > 0) {
        reply->flags |= FLB_OUTPUT_SPLIT_REPLY_REUSED;
    }
}

static void close_idle(struct flb_upstream *u)
{
    struct flb_connection *connection;
    struct flb_upstream_queue *queue = flb_upstream_queue_get(u);

    while (mk_list_is_empty(&queue->av_queue) != 0 &&
           (connection = flb_upstream_conn_get(u)) != NULL) {
        flb_upstream_conn_recycle(connection, FLB_FALSE);
        flb_upstream_conn_release(connection);
    }
}

static void hear(struct flb_split *split, struct flb_connection *connection,
                 struct flb_output_split_reply *reply, struct flb_output_split_body *body,
                 struct flb_output_split_glue_heard *heard)
{
    struct flb_split_lane *lane = flb_split_lane_current();

    *heard = flb_output_split_glue_hear(split->destination, reply, body,
                                        lane && lane->request->inquiry);
    if (connection && heard->closes) {
        flb_upstream_conn_recycle(connection, FLB_FALSE);
    }
    if (connection && heard->closes_idle && !flb_split_is_stopping(split)) {
        close_idle(connection->upstream);
    }
}

static void find_retry_after(struct flb_http_client *c, struct flb_output_split_reply *reply)
{
    char *line;
    size_t size = sizeof(RETRY_AFTER) - 1;

    for (line = c->resp.data; line && line + size < c->resp.headers_end;
         line = strstr(line + 2, "\r\n")) {
        if (strncasecmp(line, RETRY_AFTER, size) == 0) {
            reply->retry_after = line + size;
            reply->retry_after_size = strcspn(line + size, "\r");
        }
    }
}

/* The client keeps no note of these timeouts of its own. */
static int has_timed_out(struct flb_http_client *c)
{
    time_t now = time(NULL);

    return (c->response_timeout > 0 && now - c->ts_start >= c->response_timeout) ||
           (c->read_idle_timeout > 0 && now - c->last_read_ts >= c->read_idle_timeout);
}

int flb_split_http_exchange(struct flb_split *split, struct flb_http_client *c,
                            struct flb_oauth2 *oauth2, size_t *bytes,
                            struct flb_output_split_body *body,
                            struct flb_output_split_glue_heard *heard)
{
    int ret;
    int header_len = c->header_len;
    struct flb_output_split_reply reply = {0};

    if (c->resp.data_size_max > 0 && c->resp.data_size_max < MAX_REPLY_SIZE) {
        flb_http_buffer_size(c, MAX_REPLY_SIZE);
    }

    wait_on(c->u_conn, c);
#if FLB_VERSION_MAJOR >= 5
    ret = flb_http_do_with_oauth2(c, bytes, oauth2);
#else
    ret = flb_http_do(c, bytes);
#endif

    /* The headers are composed just before the first write. */
    if (ret != 0 && c->u_conn && c->header_len != header_len) {
        note_break(&reply, c->u_conn);

        /* The clock starts after the last write: if it has not, one failed. */
        if (c->ts_start != 0) {
            reply.flags |= FLB_OUTPUT_SPLIT_REPLY_UPLOADED |
                           (has_timed_out(c) ? FLB_OUTPUT_SPLIT_REPLY_TIMED_OUT : 0);
        }
        else if (c->u_conn->net_error != ETIMEDOUT) {
            reply.reset = FLB_TRUE;
            c->ts_start = time(NULL);
            c->last_read_ts = c->ts_start;
            flb_http_get_response_data(c, 0);
        }
    }
    wait_on(NULL, NULL);

    reply.status = c->resp.status;
    if (ret == 0) {
        reply.text = c->resp.payload;
        reply.text_size = c->resp.payload_size;
    }
    else if (c->resp.headers_end) {
        reply.text = c->resp.headers_end;
        reply.text_size = c->resp.data + c->resp.data_len - c->resp.headers_end;
    }
    if (c->resp.headers_end) {
        find_retry_after(c, &reply);
    }
    hear(split, c->u_conn, &reply, body, heard);

    if (ret == 0 && heard->abridged && strlen(heard->abridged) <= c->resp.payload_size) {
        strcpy(c->resp.payload, heard->abridged);
        c->resp.payload_size = strlen(heard->abridged);
    }

    return ret;
}

int flb_split_http_do(struct flb_split *split, struct flb_http_client *c,
                      struct flb_oauth2 *oauth2, size_t *bytes,
                      struct flb_output_split_body *body, int *classified)
{
    struct flb_output_split_glue_heard heard;
    int ret = flb_split_http_exchange(split, c, oauth2, bytes, body, &heard);

    *classified = heard.classified;

    return ret;
}

/* A gRPC field is a trailer, or a header if the call ended before any message. */
static const char *field(struct flb_http_response *response, const char *name, size_t *size)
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
                                                 struct flb_output_split_glue_heard *heard)
{
    size_t size;
    const char *grpc_status;
    struct flb_http_response *result;
    struct flb_http_response *response = &request->stream->response;
    struct flb_http_client_session *session = request->stream->parent;
    struct flb_output_split_reply reply = {0};

    wait_on(session->connection, NULL);
    result = flb_http_client_request_execute(request);

    if (!result && session->connection) {
        note_break(&reply, session->connection);

        /* If a write failed, what the server said first may still be there. */
        if (request->stream->status != HTTP_STREAM_STATUS_SENDING_HEADERS) {
            reply.flags |= FLB_OUTPUT_SPLIT_REPLY_UPLOADED;
        }
        else if (reply.reset) {
            cfl_sds_set_len(session->outgoing_data, 0);
            request->stream->status = HTTP_STREAM_STATUS_RECEIVING_HEADERS;
            flb_http_client_request_execute(request);
        }
    }
    wait_on(NULL, NULL);

    reply.status = response->status;
    reply.retry_after = field(response, "retry-after", &reply.retry_after_size);
    grpc_status = field(response, "grpc-status", &size);
    reply.grpc_status = grpc_status ? atoi(grpc_status) : 0;
    if (reply.grpc_status != 0) {
        reply.text = field(response, "grpc-message", &reply.text_size);
    }
    else if (response->body) {
        reply.text = response->body;
        reply.text_size = cfl_sds_len(response->body);
    }
    hear(split, session->connection, &reply, body, heard);

    return result;
}

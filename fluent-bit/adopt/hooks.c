/* SPDX-License-Identifier: Apache-2.0 */

#include "hooks.h"
#include "attempt.h"
#include "split_http.h"
#include "../encode/redirect.h"

/* Linking any hook links adopt.c too, whose constructor nothing else refers to. */
extern const int flb_split_adopt_anchor;
const int *const flb_split_hooks_anchor = &flb_split_adopt_anchor;

struct flb_split_encoder *flb_split_encoder_current(void)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    return attempt ? attempt->split->encoder : NULL;
}

void flb_split_hook_return(int result)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (attempt) {
        attempt->seen.result = result;
    }
    else {
        flb_output_return_do(result);
    }
}

/* A plugin that logs each accepted request still does so once for a chunk. */
int flb_split_hook_is_muted(int level)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    return attempt && level <= FLB_LOG_INFO &&
           (attempt->seen.handled || (level == FLB_LOG_INFO && attempt->has_sent));
}

/* The engine counts dropped records, once we know what they are. */
int flb_split_hook_is_miscounted(struct cmt_counter *counter)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    return attempt && (attempt->seen.handled ||
                       counter == attempt->split->ins->cmt_dropped_records);
}

/* Returns whether a request with a body of 'size' bytes may go out. */
static int request_begin(struct flb_split_attempt *attempt, size_t size)
{
    struct flb_split_seen *seen = &attempt->seen;
    struct flb_output_split_body *body = attempt->body;

    /* Nothing follows a failure: a success must not hide it. */
    if (seen->requests > 0 && seen->classified != FLB_OUTPUT_SPLIT_SENT) {
        seen->handled = FLB_TRUE;
        return FLB_FALSE;
    }

    seen->accepted = seen->requests++;
    seen->formatted = FLB_TRUE;
    body->size = size;
    body->raw_size = seen->raw_size ? seen->raw_size : size;
    seen->raw_size = 0;

    if ((body->max_size && body->size > body->max_size) ||
        (body->max_raw_size && body->raw_size > body->max_raw_size)) {
        seen->classified = FLB_OUTPUT_SPLIT_WITHHELD;
        seen->handled = FLB_TRUE;
        return FLB_FALSE;
    }

    return FLB_TRUE;
}

static void request_end(struct flb_split_seen *seen)
{
    seen->handled = seen->classified == FLB_OUTPUT_SPLIT_TOO_LARGE ||
                    seen->classified == FLB_OUTPUT_SPLIT_TRY_SMALLER;
}

/* The attempt, if this request carries records rather than asks for a token */
static struct flb_split_attempt *attempt_of(struct flb_http_client *c)
{
    return c->method == FLB_HTTP_GET ? NULL : flb_split_attempt_current();
}

static int http_do(struct flb_split_attempt *attempt, struct flb_http_client *c,
                   size_t *bytes, struct flb_oauth2 *oauth2)
{
    int ret;

    if (!request_begin(attempt, c->body_len)) {
        return -1;
    }
    ret = flb_split_http_do(attempt->split, c, oauth2, bytes,
                            attempt->body, &attempt->seen.classified);
    request_end(&attempt->seen);

    return ret;
}

int flb_split_hook_http_do(struct flb_http_client *c, size_t *bytes)
{
    struct flb_split_attempt *attempt = attempt_of(c);

    return attempt ? http_do(attempt, c, bytes, NULL) : flb_http_do(c, bytes);
}

#if FLB_VERSION_MAJOR >= 5
int flb_split_hook_http_do_with_oauth2(struct flb_http_client *c, size_t *bytes,
                                       struct flb_oauth2 *oauth2)
{
    struct flb_split_attempt *attempt = attempt_of(c);

    return attempt ? http_do(attempt, c, bytes, oauth2)
                   : flb_http_do_with_oauth2(c, bytes, oauth2);
}
#else
int flb_split_hook_mp_count(const void *data, size_t bytes)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    return attempt && data == attempt->range.data ? (int) attempt->range.total_events
                                                  : flb_mp_count(data, bytes);
}

msgpack_unpack_return flb_split_hook_unpack_next(msgpack_unpacked *result,
                                                 const char *data, size_t size,
                                                 size_t *offset)
{
    size_t start;
    msgpack_unpack_return ret;
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (!attempt || data != attempt->range.data) {
        return msgpack_unpack_next(result, data, size, offset);
    }

    do {
        start = *offset;
        ret = msgpack_unpack_next(result, data, size, offset);
    } while (ret == MSGPACK_UNPACK_SUCCESS &&
             flb_output_split_count_records(data + start, *offset - start,
                                            &attempt->split->options) == 0);

    return ret;
}
#endif

struct flb_http_response *flb_split_hook_request_execute(struct flb_http_request *request)
{
    struct flb_http_response *response;
    struct flb_http_client_session *session = request->stream->parent;
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (!attempt) {
        return flb_http_client_request_execute(request);
    }

    /* The client would start a second HTTP/2 session on it, which servers refuse. */
    if (request->protocol_version == HTTP_PROTOCOL_VERSION_20 && session->connection) {
        flb_upstream_conn_recycle(session->connection, FLB_FALSE);
    }

    if (!request_begin(attempt, request->body ? cfl_sds_len(request->body) : 0)) {
        return NULL;
    }
    response = flb_split_http_execute(attempt->split, request,
                                      attempt->body, &attempt->seen.classified);
    request_end(&attempt->seen);

    return response;
}

static void note_raw_size(size_t size)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (attempt) {
        attempt->seen.raw_size = size;
    }
}

int flb_split_hook_gzip_compress(void *in, size_t size, void **out, size_t *out_size)
{
    note_raw_size(size);
    return flb_gzip_compress(in, size, out, out_size);
}

int flb_split_hook_snappy_compress(char *in, size_t size, char **out, size_t *out_size)
{
    note_raw_size(size);
    return flb_snappy_compress(in, size, out, out_size);
}

int flb_split_hook_zstd_compress(void *in, size_t size, void **out, size_t *out_size)
{
    note_raw_size(size);
    return flb_zstd_compress(in, size, out, out_size);
}

int flb_split_hook_decoder_next(struct flb_log_event_decoder *decoder,
                                struct flb_log_event *event)
{
    int ret;
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (attempt && attempt->seen.formatted) {
        attempt->seen.stopped = FLB_TRUE;
        attempt->seen.stop_offset = decoder->offset;
        return FLB_EVENT_DECODER_ERROR_INSUFFICIENT_DATA;
    }

    ret = flb_log_event_decoder_next(decoder, event);
    if (attempt) {
        /* Plugins that see group markers make a request for any record. */
        attempt->seen.exhausted = ret == FLB_EVENT_DECODER_ERROR_INSUFFICIENT_DATA &&
                                  !decoder->read_groups;
    }

    return ret;
}

/* The last array of a body is that of its entries. */
int flb_split_hook_pack_array(msgpack_packer *packer, size_t size)
{
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (attempt) {
        attempt->seen.entries = size;
    }

    return msgpack_pack_array(packer, size);
}

flb_sds_t flb_split_hook_raw_to_json(const void *data, size_t size, int escape_unicode)
{
    flb_sds_t json = flb_msgpack_raw_to_json_sds(data, size, escape_unicode);
    struct flb_split_attempt *attempt = flb_split_attempt_current();

    if (attempt) {
        attempt->seen.formatted = FLB_TRUE;
        attempt->body->size = json ? flb_sds_len(json) : 0;
    }

    return json;
}

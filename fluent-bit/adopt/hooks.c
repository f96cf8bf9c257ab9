/* SPDX-License-Identifier: Apache-2.0 */

#include "hooks.h"
#include "attempt.h"
#include "split_http.h"
#include "../encode/redirect.h"
#include "../signals/codec.h"

/* Linking any hook links adopt.c too, whose constructor nothing else refers to. */
extern const int flb_split_adopt_anchor;
const int *const flb_split_hooks_anchor = &flb_split_adopt_anchor;

struct flb_split_encoder *flb_split_encoder_current(void)
{
    struct flb_split_call *call = flb_split_call_current();

    return call ? call->attempt->split->encoder : NULL;
}

void flb_split_hook_return(int result)
{
    struct flb_split_call *call = flb_split_call_current();

    if (call) {
        call->seen.result = result;
    }
    else if (!flb_split_codec_takes_result(result)) {
        flb_output_return_do(result);
    }
}

/* A plugin that logs each accepted request still does so once for a chunk. */
int flb_split_hook_is_muted(int level)
{
    struct flb_split_call *call = flb_split_call_current();

    return call && level <= FLB_LOG_INFO &&
           (call->heard.is_ours || (level == FLB_LOG_INFO && call->attempt->has_sent));
}

/* The engine counts dropped records, once we know what they are. */
int flb_split_hook_is_miscounted(struct cmt_counter *counter)
{
    struct flb_split_call *call = flb_split_call_current();

    return call && (call->heard.is_ours ||
                    counter == call->attempt->split->ins->cmt_dropped_records);
}

/* Returns whether a request with a body of 'size' bytes may go out. */
static int admit(struct flb_split_call *call, size_t size)
{
    int is_admitted = flb_output_split_glue_admit(&call->seen, call->body, size,
                                                  call->raw_size);

    call->raw_size = 0;
    call->heard.is_ours = !is_admitted;

    return is_admitted;
}

/* The call, if this request carries records rather than asks for a token */
static struct flb_split_call *call_of(struct flb_http_client *c)
{
    return c->method == FLB_HTTP_GET ? NULL : flb_split_call_current();
}

static int http_do(struct flb_split_call *call, struct flb_http_client *c,
                   size_t *bytes, struct flb_oauth2 *oauth2)
{
    if (!admit(call, c->body_len)) {
        return -1;
    }

    return flb_split_http_exchange(call->attempt->split, c, oauth2, bytes,
                                   call->body, &call->heard);
}

int flb_split_hook_http_do(struct flb_http_client *c, size_t *bytes)
{
    struct flb_split_call *call = call_of(c);

    return call ? http_do(call, c, bytes, NULL) : flb_http_do(c, bytes);
}

int flb_split_hook_http_do_if_rows(struct flb_http_client *c, size_t *bytes)
{
    return strstr(c->uri, "/insertAll") ? flb_split_hook_http_do(c, bytes)
                                        : flb_http_do(c, bytes);
}

int flb_split_hook_mp_count(const void *data, size_t bytes)
{
    struct flb_split_call *call = flb_split_call_current();

    if (call && data == call->range.data && bytes == call->range.size) {
        return call->range.total_events;
    }

    return flb_split_count_records(data, bytes);
}

#if FLB_VERSION_MAJOR >= 5
int flb_split_hook_http_do_with_oauth2(struct flb_http_client *c, size_t *bytes,
                                       struct flb_oauth2 *oauth2)
{
    struct flb_split_call *call = call_of(c);

    return call ? http_do(call, c, bytes, oauth2)
                : flb_http_do_with_oauth2(c, bytes, oauth2);
}
#else
msgpack_unpack_return flb_split_hook_unpack_next(msgpack_unpacked *result,
                                                 const char *data, size_t size,
                                                 size_t *offset)
{
    size_t start;
    msgpack_unpack_return ret;
    struct flb_split_call *call = flb_split_call_current();

    if (!call || data != call->range.data) {
        return msgpack_unpack_next(result, data, size, offset);
    }

    do {
        start = *offset;
        ret = msgpack_unpack_next(result, data, size, offset);
    } while (ret == MSGPACK_UNPACK_SUCCESS &&
             flb_output_split_count_records(data + start, *offset - start,
                                            &call->attempt->split->options) == 0);

    return ret;
}
#endif

struct flb_http_response *flb_split_hook_request_execute(struct flb_http_request *request)
{
    struct flb_http_client_session *session = request->stream->parent;
    struct flb_split_call *call = flb_split_call_current();

    if (!call) {
        return flb_http_client_request_execute(request);
    }

    /* The client would start a second HTTP/2 session on it, which servers refuse. */
    if (request->protocol_version == HTTP_PROTOCOL_VERSION_20 && session->connection) {
        flb_upstream_conn_recycle(session->connection, FLB_FALSE);
    }

    if (!admit(call, request->body ? cfl_sds_len(request->body) : 0)) {
        return NULL;
    }

    return flb_split_http_execute(call->attempt->split, request, call->body, &call->heard);
}

static void note_raw_size(size_t size)
{
    struct flb_split_call *call = flb_split_call_current();

    if (call) {
        call->raw_size = size;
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
    struct flb_split_call *call = flb_split_call_current();

    if (call && call->seen.formatted) {
        call->seen.stopped = FLB_TRUE;
        call->seen.stop_offset = decoder->offset;
        return FLB_EVENT_DECODER_ERROR_INSUFFICIENT_DATA;
    }

    ret = flb_log_event_decoder_next(decoder, event);
    if (call) {
        /* Plugins that see group markers make a request for any record. */
        call->seen.exhausted = ret == FLB_EVENT_DECODER_ERROR_INSUFFICIENT_DATA &&
                               !decoder->read_groups;
    }

    return ret;
}

/* The last array of a body is that of its entries. */
int flb_split_hook_pack_array(msgpack_packer *packer, size_t size)
{
    struct flb_split_call *call = flb_split_call_current();

    if (call) {
        call->seen.entries = size;
    }

    return msgpack_pack_array(packer, size);
}

flb_sds_t flb_split_hook_raw_to_json(const void *data, size_t size, int escape_unicode)
{
    flb_sds_t json = flb_msgpack_raw_to_json_sds(data, size, escape_unicode);
    struct flb_split_call *call = flb_split_call_current();

    if (call) {
        call->seen.formatted = FLB_TRUE;
        call->body->size = json ? flb_sds_len(json) : 0;
    }

    return json;
}

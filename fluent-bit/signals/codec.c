/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_version.h>

#include "codec.h"
#include "search.h"
#include "../adopt/attempt.h"

/* From stale.h */
extern __thread uint64_t flb_split_max_sample_age;

struct capture {
    struct flb_output_split_glue_encoding *encoding;
    const char *chunk;
    size_t start;                       /* of the export that was decoded last */
    size_t end;
    int result;
};

/* Set while a plugin encodes for us, during which it never yields */
static __thread struct capture *capture;

struct flb_output_split_flush *flb_split_codec_encode(struct flb_split_flush *flush,
                                                      struct flb_output_plugin *stock,
                                                      int format)
{
    size_t done;
    struct flb_output_instance *ins = flush->split->ins;
    struct flb_event_chunk rest = *flush->event_chunk;
    struct flb_output_split_flush *machine = NULL;
    struct capture own = { flb_output_split_glue_encoding_create(), rest.data };
    struct flb_output_split_glue_staleness staleness = {
        .now          = cfl_time_now(),
        .max_age      = flb_split_max_sample_age,
        .drops_future = FLB_VERSION_MAJOR < 5
    };

    /* influxdb takes only the first export of a chunk. */
    capture = &own;
    do {
        done = own.end;
        rest.data = (char *) flush->event_chunk->data + done;
        rest.size = flush->event_chunk->size - done;
        stock->cb_flush(&rest, flush->out_flush, flush->task->i_ins, ins->context,
                        ins->config);
    } while (own.result != FLB_RETRY && done < own.end &&
             own.end < flush->event_chunk->size);
    capture = NULL;

    if (own.result != FLB_RETRY) {
        machine = flb_output_split_glue_flush_create(ins, own.encoding, format, &staleness,
                                                     &flush->options);
    }
    flb_output_split_glue_encoding_destroy(own.encoding);

    return machine;
}

void flb_split_codec_format_lines(struct flb_split_flush *flush,
                                  struct flb_output_plugin *stock)
{
    int ret;
    void *text;
    size_t size;
    struct flb_output_instance *ins = flush->split->ins;
    struct flb_event_chunk *chunk = flush->event_chunk;
    struct capture own = { flb_output_split_glue_encoding_create() };

    capture = &own;
    ret = stock->test_formatter.callback(ins->config, flush->task->i_ins, ins->context, NULL,
                                         chunk->type, chunk->tag, flb_sds_len(chunk->tag),
                                         chunk->data, chunk->size, &text, &size);
    capture = NULL;

    if (ret == 0) {
        flb_output_split_glue_encoding_append(own.encoding, text, size);
        flb_free(text);
        flb_output_split_glue_flush_lines(flush->machine, own.encoding);
    }
    flb_output_split_glue_encoding_destroy(own.encoding);
}

void flb_split_hook_note_line(int is_line)
{
    if (capture) {
        flb_output_split_glue_encoding_note(capture->encoding, is_line);
    }
}

int flb_split_codec_takes_result(int result)
{
    if (capture) {
        capture->result = result;
    }

    return capture != NULL;
}

/* The running call, if its data is a body and not a chunk */
static struct flb_split_call *sending(void)
{
    struct flb_split_call *call = flb_split_call_current();

    return call && call->is_encoded ? call : NULL;
}

/* Notes where an export lay. Nothing after one that cannot be decoded can be found. */
static int decoded(int ret, const char *data, size_t size, size_t start, size_t end)
{
    if (capture && start < size) {
        capture->start = data - capture->chunk + start;
        capture->end = data - capture->chunk + (ret == 0 ? end : size);
        if (ret != 0) {
            flb_output_split_glue_encoding_lose(capture->encoding, capture->start);
        }
    }

    return ret;
}

int flb_split_hook_decode_metrics(struct cmt **out, char *data, size_t size, size_t *offset)
{
    int ret;
    size_t start = *offset;

    if (sending()) {
        *offset = size;
        *out = start == 0 ? cmt_create() : NULL;
        return *out ? CMT_DECODE_MSGPACK_SUCCESS : CMT_DECODE_MSGPACK_INSUFFICIENT_DATA;
    }

    ret = cmt_decode_msgpack_create(out, data, size, offset);
    return decoded(ret, data, size, start, *offset);
}

int flb_split_hook_decode_traces(struct ctrace **out, char *data, size_t size,
                                 size_t *offset)
{
    int ret;
    size_t start = *offset;

    if (sending()) {
        *offset = size;
        *out = start == 0 ? ctr_create(NULL) : NULL;
        return *out ? CTR_DECODE_MSGPACK_SUCCESS : -1;
    }

    ret = ctr_decode_msgpack_create(out, data, size, offset);
    return decoded(ret, data, size, start, *offset);
}

static cfl_sds_t body_of(struct flb_split_call *call)
{
    return cfl_sds_create_len(call->range.data, call->range.size);
}

/* While capturing, keeps an export's encoding and leaves the plugin an empty one. */
static cfl_sds_t encoded(cfl_sds_t text)
{
    if (!capture) {
        return text;
    }
    if (!text) {
        flb_output_split_glue_encoding_lose(capture->encoding, capture->start);
        return cfl_sds_create("");
    }

    flb_output_split_glue_encoding_append(capture->encoding, text, cfl_sds_len(text));
    cfl_sds_set_len(text, 0);

    return text;
}

static cfl_sds_t encode_metrics(cfl_sds_t (*encode)(struct cmt *), struct cmt *cmt)
{
    cfl_sds_t text;

    if (capture) {
        flb_split_search_begin();
    }
    text = encode(cmt);
    flb_split_search_end();

    return encoded(text);
}

cfl_sds_t flb_split_hook_encode_otlp_metrics(struct cmt *cmt)
{
    return sending() ? body_of(sending()) : encode_metrics(cmt_encode_opentelemetry_create, cmt);
}

cfl_sds_t flb_split_hook_encode_otlp_traces(struct ctrace *ctr)
{
    return sending() ? body_of(sending()) : encoded(ctr_encode_opentelemetry_create(ctr));
}

cfl_sds_t flb_split_hook_encode_remote_write(struct cmt *cmt)
{
    cfl_sds_t text;
    uint64_t max_age = flb_split_max_sample_age;

    if (sending()) {
        return body_of(sending());
    }

    /* The library leaves stale samples out, in a way that moves no other. */
    flb_split_max_sample_age = capture ? UINT64_MAX : max_age;
    text = encode_metrics(cmt_encode_prometheus_remote_write_create, cmt);
    flb_split_max_sample_age = max_age;

    return text;
}

cfl_sds_t flb_split_hook_encode_lines(struct cmt *cmt)
{
    cfl_sds_t text;

    if (sending()) {
        return cfl_sds_create("");
    }

    /* This plugin would send an empty body, but stops quietly at none. */
    text = encoded(cmt_encode_influx_create(cmt));
    if (capture) {
        cfl_sds_destroy(text);
        return NULL;
    }

    return text;
}

struct flb_http_client *flb_split_hook_lines_client(struct flb_connection *connection,
                                                    int method, const char *uri,
                                                    const char *body, size_t size,
                                                    const char *host, int port,
                                                    const char *proxy, int flags)
{
    struct flb_split_call *call = sending();

    return flb_http_client(connection, method, uri,
                           call ? call->range.data : body, call ? call->range.size : size,
                           host, port, proxy, flags);
}

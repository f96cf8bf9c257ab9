/* SPDX-License-Identifier: Apache-2.0 */

/*
 * A plugin decodes, encodes and sends in one go, so it is run twice over. First
 * we keep all that it encodes of the chunk, and leave it nothing to send. Then,
 * for each request, it decodes one empty export, which "encodes" as our body.
 * Labels, compression, headers and authentication stay the plugin's.
 */

#ifndef FLB_SPLIT_CODEC_H
#define FLB_SPLIT_CODEC_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_http_client.h>
#include <cmetrics/cmt_decode_msgpack.h>
#include <cmetrics/cmt_encode_influx.h>
#include <cmetrics/cmt_encode_prometheus_remote_write.h>
#include <ctraces/ctraces.h>

/* Before v5.0, its header has the same include guard as that for traces. */
cfl_sds_t cmt_encode_opentelemetry_create(struct cmt *cmt);

struct flb_split_flush;

/* Has the plugin encode metrics or traces. Returns their flush, or NULL for a retry. */
struct flb_output_split_flush *flb_split_codec_encode(struct flb_split_flush *flush,
                                                      struct flb_output_plugin *stock,
                                                      int format);

/*
 * Has influxdb format a whole chunk of logs for flush->machine. It adds
 * nanoseconds to tell records of one time apart, and would start again in each
 * request, so that one record overwrote another.
 */
void flb_split_codec_format_lines(struct flb_split_flush *flush,
                                  struct flb_output_plugin *stock);

/* Returns whether 'result' is of a flush that only encodes, and so is not for the engine. */
int flb_split_codec_takes_result(int result);

__typeof__(cmt_decode_msgpack_create) flb_split_hook_decode_metrics;
__typeof__(ctr_decode_msgpack_create) flb_split_hook_decode_traces;
__typeof__(cmt_encode_opentelemetry_create) flb_split_hook_encode_otlp_metrics;
__typeof__(ctr_encode_opentelemetry_create) flb_split_hook_encode_otlp_traces;
__typeof__(cmt_encode_prometheus_remote_write_create) flb_split_hook_encode_remote_write;
__typeof__(cmt_encode_influx_create) flb_split_hook_encode_lines;
__typeof__(flb_http_client) flb_split_hook_lines_client;
void flb_split_hook_note_line(int is_line);

#endif

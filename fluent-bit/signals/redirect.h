/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Sends a plugin's calls that decode and encode metrics and traces through
 * codec.c. It is included in every source of an adopted plugin.
 */

#ifndef FLB_SPLIT_SIGNALS_REDIRECT_H
#define FLB_SPLIT_SIGNALS_REDIRECT_H

#include "codec.h"

#define cmt_decode_msgpack_create                  flb_split_hook_decode_metrics
#define ctr_decode_msgpack_create                  flb_split_hook_decode_traces
#define cmt_encode_opentelemetry_create            flb_split_hook_encode_otlp_metrics
#define ctr_encode_opentelemetry_create            flb_split_hook_encode_otlp_traces
#define cmt_encode_prometheus_remote_write_create  flb_split_hook_encode_remote_write
#define cmt_encode_influx_create                   flb_split_hook_encode_lines

/* influxdb sends what it has encoded as it is, so its body need not be copied. */
#ifdef FLB_SPLIT_PLUGIN_influxdb
#define flb_http_client(...)                       flb_split_hook_lines_client(__VA_ARGS__)
#endif

/* The formatter starts a line for each log record, and ends it if there is a field. */
#ifdef FLB_SPLIT_INFLUXDB_FORMATTER
#include "influxdb_bulk.h"
#define influxdb_bulk_append_header(...)                                        \
    (flb_split_hook_note_line(FLB_FALSE), influxdb_bulk_append_header(__VA_ARGS__))
#define influxdb_bulk_append_timestamp(...)                                     \
    (flb_split_hook_note_line(FLB_TRUE), influxdb_bulk_append_timestamp(__VA_ARGS__))
#endif

#endif

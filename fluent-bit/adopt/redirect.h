/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in every source of an adopted plugin, to send a few of its
 * calls through hooks.c. Outside a request of ours, each hook just makes
 * the original call.
 */

#ifndef FLB_SPLIT_REDIRECT_H
#define FLB_SPLIT_REDIRECT_H

#include "hooks.h"
#include "../encode/redirect.h"
#include "../signals/redirect.h"

/* The plugin's flush becomes an ordinary function with a result. */
#undef FLB_OUTPUT_RETURN
#define FLB_OUTPUT_RETURN(result)  flb_split_hook_return(result); return

/* We see the size and the reply of each request, and may withhold it. */
#define flb_http_do                      flb_split_hook_http_do
#define flb_http_do_with_oauth2          flb_split_hook_http_do_with_oauth2
#define flb_http_client_request_execute  flb_split_hook_request_execute
#undef flb_gzip_compress
#define flb_gzip_compress                flb_split_hook_gzip_compress
#define flb_snappy_compress              flb_split_hook_snappy_compress
#define flb_zstd_compress                flb_split_hook_zstd_compress

/* A request waits for a connection, instead of failing for the lack of one. */
#define flb_upstream_conn_get            flb_split_conn_get

/* The plugin does not report the loss of records that we go on to deliver. */
#define flb_log_print(level, ...)                                               \
    (flb_split_hook_is_muted(level) ? (void) 0 : flb_log_print(level, __VA_ARGS__))

/* With identity federation, this one posts for a token inside its flush. */
#ifdef FLB_SPLIT_PLUGIN_bigquery
#undef flb_http_do
#define flb_http_do                      flb_split_hook_http_do_if_rows
#endif

#ifdef FLB_SPLIT_PLUGIN_stackdriver
#define cmt_counter_add(counter, ...)                                           \
    (flb_split_hook_is_miscounted(counter) ? 0 : cmt_counter_add(counter, __VA_ARGS__))
#define cmt_counter_inc(counter, ...)                                           \
    (flb_split_hook_is_miscounted(counter) ? 0 : cmt_counter_inc(counter, __VA_ARGS__))
#endif

/*
 * These end requests by rules of their own. They are stopped after the first,
 * and where they would have gone on tells which records it held.
 */
#if defined(FLB_SPLIT_PLUGIN_chronicle) || defined(FLB_SPLIT_PLUGIN_opentelemetry)
#undef flb_log_event_decoder_next
#define flb_log_event_decoder_next       flb_split_hook_decoder_next
#endif

/* This one also leaves records out, and formats again what it finds too large. */
#ifdef FLB_SPLIT_PLUGIN_chronicle
#undef msgpack_pack_array
#define msgpack_pack_array               flb_split_hook_pack_array
#undef flb_msgpack_raw_to_json_sds
#define flb_msgpack_raw_to_json_sds      flb_split_hook_raw_to_json
#endif

/* The records are counted already. Before v5.0, plugins take group markers for records. */
#if FLB_VERSION_MAJOR >= 5
#define flb_mp_count_log_records         flb_split_hook_mp_count
#else
#define flb_mp_count                     flb_split_hook_mp_count
#ifdef FLB_SPLIT_PLUGIN_azure_logs_ingestion
#undef msgpack_unpack_next
#define msgpack_unpack_next              flb_split_hook_unpack_next
#endif
#endif

#endif

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * What redirect.h puts in place of Fluent Bit's functions. Each is declared with
 * the type of the original, so that a change to that fails the build.
 */

#ifndef FLB_SPLIT_HOOKS_H
#define FLB_SPLIT_HOOKS_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_gzip.h>
#include <fluent-bit/flb_http_client.h>
#include <fluent-bit/flb_log_event_decoder.h>
#include <fluent-bit/flb_mp.h>
#include <fluent-bit/flb_pack.h>
#include <fluent-bit/flb_snappy.h>
#include <fluent-bit/flb_version.h>
#include <fluent-bit/flb_zstd.h>
#include <cmetrics/cmt_counter.h>

#include "split_lanes.h"

void flb_split_hook_return(int result);
int flb_split_hook_is_muted(int level);
int flb_split_hook_is_miscounted(struct cmt_counter *counter);

__typeof__(flb_http_do) flb_split_hook_http_do;
__typeof__(flb_http_do) flb_split_hook_http_do_if_rows;
__typeof__(flb_http_client_request_execute) flb_split_hook_request_execute;
__typeof__(flb_gzip_compress) flb_split_hook_gzip_compress;
__typeof__(flb_snappy_compress) flb_split_hook_snappy_compress;
__typeof__(flb_zstd_compress) flb_split_hook_zstd_compress;
__typeof__(flb_log_event_decoder_next) flb_split_hook_decoder_next;
__typeof__(flb_mp_count) flb_split_hook_mp_count;
__typeof__(msgpack_pack_array) flb_split_hook_pack_array;
__typeof__(flb_msgpack_raw_to_json_sds) flb_split_hook_raw_to_json;

#if FLB_VERSION_MAJOR >= 5
__typeof__(flb_http_do_with_oauth2) flb_split_hook_http_do_with_oauth2;
#else
__typeof__(msgpack_unpack_next) flb_split_hook_unpack_next;
#endif

#endif

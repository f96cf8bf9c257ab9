/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Sends the calls that encode a body to our encoders. It is included in every
 * source of an adopted plugin, and in ../adopt/hooks.c, whose hooks come first.
 */

#ifndef FLB_SPLIT_ENCODE_REDIRECT_H
#define FLB_SPLIT_ENCODE_REDIRECT_H

#include "functions.h"
#include "repack.h"

#define FLB_SPLIT_ENCODE(function, ...)                                         \
    flb_split_encode_##function(flb_split_encoder_current(), __VA_ARGS__)

#define flb_msgpack_raw_to_json_sds(...)      FLB_SPLIT_ENCODE(raw_to_json, __VA_ARGS__)
#define flb_pack_msgpack_to_json_format(...)  FLB_SPLIT_ENCODE(records, __VA_ARGS__)
#define flb_msgpack_to_json_str(...)          FLB_SPLIT_ENCODE(to_json_str, __VA_ARGS__)
#define flb_utils_write_str_buf(...)          FLB_SPLIT_ENCODE(write_str_buf, __VA_ARGS__)
#define flb_gzip_compress(...)                FLB_SPLIT_ENCODE(gzip, __VA_ARGS__)
#define flb_log_event_decoder_next(...)       FLB_SPLIT_ENCODE(decoder_next, __VA_ARGS__)
#define msgpack_unpack_next(...)              FLB_SPLIT_ENCODE(unpack_next, __VA_ARGS__)
#define flb_mp_accessor_keys_remove(...)      FLB_SPLIT_ENCODE(keys_remove, __VA_ARGS__)
#define gmtime_r(...)                         FLB_SPLIT_ENCODE(gmtime, __VA_ARGS__)
#define strftime(...)                         FLB_SPLIT_ENCODE(strftime, __VA_ARGS__)
#undef snprintf
#define snprintf(...)                         FLB_SPLIT_ENCODE(snprintf, __VA_ARGS__)

#define flb_ra_get_value_object(...)          flb_split_encode_get_value(__VA_ARGS__)
#define msgpack_pack_str(...)                 flb_split_pack_str(__VA_ARGS__)
#define msgpack_pack_str_body(...)            flb_split_pack_str_body(__VA_ARGS__)

#ifdef FLB_SPLIT_PLUGIN_stackdriver
#include "spares.h"
#define flb_sds_create(...)                   flb_split_string_create(__VA_ARGS__)
#define flb_sds_destroy(...)                  flb_split_string_destroy(__VA_ARGS__)

/* It compares every key with ten names, and most differ in length. Its helper defines this. */
#ifndef FLB_SPLIT_STACKDRIVER_HELPER
#include "stackdriver_helper.h"
#define validate_key(key, name, length)                                         \
    ((key).type == MSGPACK_OBJECT_STR && (key).via.str.size == (length) &&      \
     validate_key(key, name, length))
#endif
#endif

#endif

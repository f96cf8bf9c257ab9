/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Our versions of Fluent Bit's functions. Each takes an encoder and then the
 * original's arguments. It calls the original if the encoder is NULL, and for
 * whatever ours cannot do, so that it never fails where the original would not.
 */

#ifndef FLB_SPLIT_ENCODE_FUNCTIONS_H
#define FLB_SPLIT_ENCODE_FUNCTIONS_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_gzip.h>
#include <fluent-bit/flb_log_event_decoder.h>
#include <fluent-bit/flb_mp.h>
#include <fluent-bit/flb_pack.h>
#include <fluent-bit/flb_record_accessor.h>
#include <fluent-bit/flb_utils.h>
#include <fluent-bit/flb_version.h>
#include <stdio.h>
#include <time.h>

#include "flb_output_split_glue.h"
#include "encoder.h"

/* flb_msgpack_raw_to_json_sds */
flb_sds_t flb_split_encode_raw_to_json(struct flb_split_encoder *encoder,
                                       const void *data, size_t size,
                                       int escape_unicode);

/* flb_pack_msgpack_to_json_format */
flb_sds_t flb_split_encode_records(struct flb_split_encoder *encoder,
                                   const char *data, uint64_t size,
                                   int format, int date_format,
                                   flb_sds_t date_key, int escape_unicode);

/* flb_msgpack_to_json_str */
char *flb_split_encode_to_json_str(struct flb_split_encoder *encoder,
                                   size_t size, const msgpack_object *object,
                                   int escape_unicode);

/* flb_utils_write_str_buf */
int flb_split_encode_write_str_buf(struct flb_split_encoder *encoder,
                                   const char *text, size_t size,
                                   char **out, size_t *out_size, int escape_unicode);

/* flb_gzip_compress */
int flb_split_encode_gzip(struct flb_split_encoder *encoder,
                          void *data, size_t size, void **out, size_t *out_size);

/* flb_log_event_decoder_next */
int flb_split_encode_decoder_next(struct flb_split_encoder *encoder,
                                  struct flb_log_event_decoder *decoder,
                                  struct flb_log_event *event);

/* msgpack_unpack_next */
msgpack_unpack_return flb_split_encode_unpack_next(struct flb_split_encoder *encoder,
                                                   msgpack_unpacked *result,
                                                   const char *data, size_t size,
                                                   size_t *offset);

/* flb_mp_accessor_keys_remove */
int flb_split_encode_keys_remove(struct flb_split_encoder *encoder,
                                 struct flb_mp_accessor *accessor, msgpack_object *map,
                                 void **out, size_t *out_size);

/* flb_ra_get_value_object. Plugins look for a dozen keys in metadata that is mostly empty. */
static inline struct flb_ra_value *flb_split_encode_get_value(struct flb_record_accessor *ra,
                                                              msgpack_object map)
{
    return map.type == MSGPACK_OBJECT_MAP && map.via.map.size == 0
           ? NULL : flb_ra_get_value_object(ra, map);
}

/* snprintf */
__attribute__((format(printf, 4, 5)))
int flb_split_encode_snprintf(struct flb_split_encoder *encoder, char *text,
                              size_t room, const char *format, ...);

/* gmtime_r */
struct tm *flb_split_encode_gmtime(struct flb_split_encoder *encoder,
                                   const time_t *seconds, struct tm *tm);

/* strftime */
size_t flb_split_encode_strftime(struct flb_split_encoder *encoder, char *text,
                                 size_t room, const char *format, const struct tm *tm);

#endif

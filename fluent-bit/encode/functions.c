/* SPDX-License-Identifier: Apache-2.0 */

#include "functions.h"

/* glibc keeps blocks of up to about 1 KiB at hand, and msgpack-c asks for 8. */
#define SMALL_ZONE  960

/* The library reads and writes these structs itself. */
#define SAME_FIELD(name)                                                        \
    (offsetof(msgpack_sbuffer, name) == offsetof(struct flb_output_split_buffer, name))
#define FIELD_AT(name)  offsetof(msgpack_object_union, name)

_Static_assert(SAME_FIELD(size) && SAME_FIELD(data) && SAME_FIELD(alloc),
               "msgpack_sbuffer has changed");
_Static_assert(sizeof(msgpack_object_type) == sizeof(uint32_t) &&
               sizeof(msgpack_object_union) == 8 + sizeof(void *) &&
               sizeof(msgpack_object_kv) == 2 * sizeof(msgpack_object) &&
               FIELD_AT(str.ptr) == sizeof(void *) && FIELD_AT(bin.ptr) == sizeof(void *) &&
               FIELD_AT(map.ptr) == sizeof(void *) && FIELD_AT(array.ptr) == sizeof(void *) &&
               FIELD_AT(ext.size) == 4 && FIELD_AT(ext.ptr) == 8,
               "msgpack_object has changed");

static struct flb_output_split_json_options options_of(struct flb_split_encoder *encoder,
                                                       int escape_unicode)
{
    struct flb_output_split_json_options options = encoder->json;

    options.escape_unicode = escape_unicode == FLB_TRUE;
    return options;
}

/* Makes room for the JSON of 'size' bytes of msgpack, after 'head' bytes of the caller's. */
static int buffer_begin(struct flb_output_split_buffer *buffer, size_t head, size_t size)
{
    buffer->size = head;
    buffer->alloc = head + flb_output_split_glue_json_size(size);
    buffer->data = flb_malloc(buffer->alloc);

    return buffer->data != NULL;
}

/* Starts a buffer that will become an flb_sds_t without being copied. */
static int sds_begin(struct flb_output_split_buffer *buffer, size_t size)
{
    return buffer_begin(buffer, FLB_SDS_HEADER_SIZE, size);
}

static flb_sds_t sds_end(struct flb_output_split_buffer *buffer, int result)
{
    struct flb_sds *head = (struct flb_sds *) buffer->data;

    if (result != 0 || buffer->size == FLB_SDS_HEADER_SIZE) {
        flb_free(buffer->data);
        return NULL;
    }
    head->len = buffer->size - FLB_SDS_HEADER_SIZE;
    head->alloc = buffer->alloc - FLB_SDS_HEADER_SIZE - 1;

    return head->buf;
}

flb_sds_t flb_split_encode_raw_to_json(struct flb_split_encoder *encoder,
                                       const void *data, size_t size,
                                       int escape_unicode)
{
    flb_sds_t json = NULL;
    struct flb_output_split_buffer buffer;
    struct flb_output_split_json_options options;

    if (encoder && sds_begin(&buffer, size)) {
        options = options_of(encoder, escape_unicode);
        json = sds_end(&buffer, flb_output_split_json_value(data, size, &options, &buffer));
    }

    return json ? json : flb_msgpack_raw_to_json_sds(data, size, escape_unicode);
}

flb_sds_t flb_split_encode_records(struct flb_split_encoder *encoder,
                                   const char *data, uint64_t size,
                                   int format, int date_format,
                                   flb_sds_t date_key, int escape_unicode)
{
    flb_sds_t json = NULL;
    struct flb_output_split_buffer buffer;
    struct flb_output_split_json_options options;

    if (encoder && sds_begin(&buffer, size)) {
        options = options_of(encoder, escape_unicode);
        options.format = format;
        options.date_format = date_format;
        options.date_key = date_key;
        options.date_key_size = date_key ? flb_sds_len(date_key) : 0;
        json = sds_end(&buffer, flb_output_split_json_records(data, size, &options, &buffer));
    }

    return json ? json : flb_pack_msgpack_to_json_format(data, size, format, date_format,
                                                         date_key, escape_unicode);
}

char *flb_split_encode_to_json_str(struct flb_split_encoder *encoder,
                                   size_t size, const msgpack_object *object,
                                   int escape_unicode)
{
    struct flb_output_split_buffer buffer = {0};
    struct flb_output_split_json_options options;

    if (encoder) {
        options = options_of(encoder, escape_unicode);
        if (flb_output_split_glue_json_object(object, size, &options, &buffer) == 0) {
            return buffer.data;
        }
        flb_free(buffer.data);
    }

    return flb_msgpack_to_json_str(size, object, escape_unicode);
}

int flb_split_encode_write_str_buf(struct flb_split_encoder *encoder,
                                   const char *text, size_t size,
                                   char **out, size_t *out_size, int escape_unicode)
{
    struct flb_output_split_buffer buffer;
    struct flb_output_split_json_options options;

    if (encoder && buffer_begin(&buffer, 0, size)) {
        options = options_of(encoder, escape_unicode);
        if (flb_output_split_glue_json_text(text, size, &options, &buffer) == 0) {
            *out = buffer.data;
            *out_size = buffer.size;
            return 0;
        }
        flb_free(buffer.data);
    }

    return flb_utils_write_str_buf(text, size, out, out_size, escape_unicode);
}

int flb_split_encode_gzip(struct flb_split_encoder *encoder,
                          void *data, size_t size, void **out, size_t *out_size)
{
    struct flb_output_split_buffer buffer = {0};

    if (encoder && flb_output_split_gzip_compress(encoder->gzip, data, size, &buffer) == 0) {
        *out = buffer.data;
        *out_size = buffer.size;
        return 0;
    }
    flb_free(buffer.data);

    return flb_gzip_compress(data, size, out, out_size);
}

static void *cb_zone(void *zone, size_t size)
{
    /* Only objects go in it, so that they stay aligned. */
    return msgpack_zone_malloc_no_align(zone, size);
}

/* Returns the size of the value that 'data' starts with, or 0 to leave it to the host. */
static size_t unpack(msgpack_unpacked *result, const char *data, size_t size)
{
    return flb_output_split_glue_unpack(data, size, &result->data, cb_zone, result->zone,
                                        result->zone->chunk_size);
}

msgpack_unpack_return flb_split_encode_unpack_next(struct flb_split_encoder *encoder,
                                                   msgpack_unpacked *result,
                                                   const char *data, size_t size,
                                                   size_t *offset)
{
    size_t taken = 0;

    if (encoder && offset && *offset < size) {
        msgpack_unpacked_destroy(result);
        result->zone = msgpack_zone_new(SMALL_ZONE);
        taken = result->zone ? unpack(result, data + *offset, size - *offset) : 0;
        *offset += taken;
    }

    return taken > 0 ? MSGPACK_UNPACK_SUCCESS
                     : msgpack_unpack_next(result, data, size, offset);
}

/*
 * The host makes a new zone for each record, and we use its last one again.
 * It still reads the first record, group markers, and anything malformed.
 */
int flb_split_encode_decoder_next(struct flb_split_encoder *encoder,
                                  struct flb_log_event_decoder *decoder,
                                  struct flb_log_event *event)
{
    int32_t type;
    size_t size;
    size_t start;
    msgpack_unpacked *unpacked;

    if (!encoder || !decoder || !event || !decoder->unpacked_event.zone ||
        decoder->offset >= decoder->length) {
        return flb_log_event_decoder_next(decoder, event);
    }

    start = decoder->offset;
    unpacked = &decoder->unpacked_event;
    msgpack_zone_clear(unpacked->zone);
    size = unpack(unpacked, decoder->buffer + start, decoder->length - start);
    if (size > 0) {
        decoder->previous_offset = start;
        decoder->offset = start + size;
        decoder->last_result = flb_event_decoder_decode_object(decoder, event,
                                                               &unpacked->data);
        if (decoder->last_result == FLB_EVENT_DECODER_SUCCESS &&
            flb_log_event_decoder_get_record_type(event, &type) == 0 &&
            type == FLB_LOG_EVENT_NORMAL) {
            event->group_metadata = decoder->current_group_metadata;
            event->group_attributes = decoder->current_group_attributes;
            return FLB_EVENT_DECODER_SUCCESS;
        }
        decoder->offset = start;
    }

    return flb_log_event_decoder_next(decoder, event);
}

/* With no keys to remove the host still clears a null table, which x86 is slow to do. */
int flb_split_encode_keys_remove(struct flb_split_encoder *encoder,
                                 struct flb_mp_accessor *accessor, msgpack_object *map,
                                 void **out, size_t *out_size)
{
    if (encoder && mk_list_is_empty(&accessor->ra_list) == 0) {
        return FLB_FALSE;
    }

    return flb_mp_accessor_keys_remove(accessor, map, out, out_size);
}

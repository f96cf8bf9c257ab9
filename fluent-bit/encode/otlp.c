/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The opentelemetry output makes a protobuf-c message for every value of a log
 * record. These hooks make one for a whole body or attribute, with its bytes.
 */

#include <msgpack.h>

#include "flb_output_split_glue.h"
#include "encoder.h"
#include "opentelemetry_utils.h"

/* Enough for most keys with a number or a short text. The buffer grows if need be. */
#define ROOM  64

typedef Opentelemetry__Proto__Common__V1__AnyValue any_value;
typedef Opentelemetry__Proto__Common__V1__KeyValue key_value;

__typeof__(msgpack_object_to_otlp_any_value) flb_split_hook_any_value;
__typeof__(msgpack_kv_to_otlp_any_value) flb_split_hook_key_value;

/*
 * A message with no field that protobuf-c knows. It writes the unknown one as
 * it is, and the plugin frees all this as it would any empty message.
 */
struct encoded {
    union {
        any_value value;
        key_value pair;
        ProtobufCMessage base;
    } message;
    ProtobufCMessageUnknownField field;
    uint8_t bytes[];
};

/* With the real descriptor, protobuf-c would look twice at each field that is not set. */
static const ProtobufCMessageDescriptor no_fields = {
    .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC
};

static size_t room_for(const msgpack_object *value)
{
    if (value->type == MSGPACK_OBJECT_MAP) {
        return ROOM + ROOM * (size_t) value->via.map.size;
    }

    return ROOM + (value->type == MSGPACK_OBJECT_STR ? value->via.str.size : 0);
}

/* Takes a value or, with 'has_key', a pair. NULL leaves it to the host. */
static struct encoded *encode(const msgpack_object *first, bool has_key)
{
    struct encoded *encoded;
    struct flb_output_split_buffer buffer = { .size = offsetof(struct encoded, bytes) };

    buffer.alloc = buffer.size + room_for(first + has_key);
    buffer.data = flb_malloc(buffer.alloc);
    if (!buffer.data || flb_output_split_glue_otlp(first, has_key, &buffer) != 0 ||
        buffer.size == offsetof(struct encoded, bytes)) {
        flb_free(buffer.data);
        return NULL;
    }

    encoded = memset(buffer.data, 0, offsetof(struct encoded, bytes));
    encoded->message.base.descriptor = &no_fields;
    encoded->message.base.n_unknown_fields = 1;
    encoded->message.base.unknown_fields = &encoded->field;

    /* The first tag is one byte, and any later field passes for that one's data. */
    encoded->field.tag = encoded->bytes[0] >> 3;
    encoded->field.wire_type = encoded->bytes[0] & 7;
    encoded->field.data = encoded->bytes + 1;
    encoded->field.len = buffer.size - offsetof(struct encoded, bytes) - 1;

    return encoded;
}

any_value *flb_split_hook_any_value(msgpack_object *object)
{
    struct encoded *encoded = flb_split_encoder_current() ? encode(object, false) : NULL;

    return encoded ? &encoded->message.value : msgpack_object_to_otlp_any_value(object);
}

key_value *flb_split_hook_key_value(msgpack_object_kv *pair)
{
    struct encoded *encoded = flb_split_encoder_current() ? encode(&pair->key, true) : NULL;

    return encoded ? &encoded->message.pair : msgpack_kv_to_otlp_any_value(pair);
}

/* An empty key, a NUL, a repeated key, each kind of value, and each at its default */
static const char sample[] =
    "\x81\xa1k\x84\xa0\x80\xa3k\0k\x90\xa1k\xa4\xff\"\0t\xa1k\x9b\xc0\xc2\xc3\x00\xff\xa0"
    "\xcf\xff\xff\xff\xff\xff\xff\xff\xff\xca\x3d\xcc\xcc\xcd\xca\0\0\0\0\xc4\x01\0\x91\x01";

/* Frees 'pair', and returns the size of its protobuf, or 0. */
static size_t pack(key_value *pair, uint8_t *bytes, size_t room)
{
    size_t size = 0;

    if (pair && protobuf_c_message_get_packed_size(&pair->base) <= room) {
        size = protobuf_c_message_pack(&pair->base, bytes);
    }
    otlp_kvpair_destroy(pair);

    return size;
}

int flb_split_encoder_knows_otlp(void)
{
    int is_known = FLB_FALSE;
    size_t size;
    uint8_t ours[256];
    uint8_t theirs[sizeof(ours)];
    msgpack_unpacked map;
    msgpack_object_kv *pair;

    msgpack_unpacked_init(&map);
    if (msgpack_unpack_next(&map, sample, sizeof(sample) - 1, NULL) == MSGPACK_UNPACK_SUCCESS) {
        pair = map.data.via.map.ptr;
        size = pack((key_value *) encode(&pair->key, true), ours, sizeof(ours));
        is_known = size > 0 &&
                   size == pack(msgpack_kv_to_otlp_any_value(pair), theirs, sizeof(theirs)) &&
                   memcmp(ours, theirs, size) == 0;
    }
    msgpack_unpacked_destroy(&map);

    return is_known;
}

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Most plugins pack each record again before it becomes JSON, and msgpack-c makes
 * two indirect calls and two calls to memcpy for every string. These are inline,
 * since each source has a msgpack_sbuffer_write of its own.
 */

#ifndef FLB_SPLIT_ENCODE_PACK_H
#define FLB_SPLIT_ENCODE_PACK_H

#include <msgpack.h>

#include "flb_output_split_glue.h"
#include "encoder.h"

/* msgpack-c's own code, in which the compiler can see where the bytes go */
#define FLB_SPLIT_PACK_DIRECTLY(function, packer, ...)                          \
    ((packer)->callback == msgpack_sbuffer_write                                \
     ? function(&(msgpack_packer) { (packer)->data, msgpack_sbuffer_write }, __VA_ARGS__) \
     : function(packer, __VA_ARGS__))

__attribute__((flatten))
static inline int flb_split_pack_scalar(msgpack_packer *packer, const msgpack_object *object)
{
    switch (object->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return FLB_SPLIT_PACK_DIRECTLY(msgpack_pack_uint64, packer, object->via.u64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return FLB_SPLIT_PACK_DIRECTLY(msgpack_pack_int64, packer, object->via.i64);
    case MSGPACK_OBJECT_FLOAT64:
        return FLB_SPLIT_PACK_DIRECTLY(msgpack_pack_double, packer, object->via.f64);
    default:
        return msgpack_pack_object(packer, *object);
    }
}

__attribute__((flatten))
static inline int flb_split_pack_str(msgpack_packer *packer, size_t size)
{
    return FLB_SPLIT_PACK_DIRECTLY(msgpack_pack_str, packer, size);
}

__attribute__((flatten, always_inline))
static inline int flb_split_pack_str_body(msgpack_packer *packer,
                                          const void *text, size_t size)
{
    return FLB_SPLIT_PACK_DIRECTLY(msgpack_pack_str_body, packer, text, size);
}

static inline int flb_split_encode_pack_object(struct flb_split_encoder *encoder,
                                               msgpack_packer *packer,
                                               const msgpack_object *object)
{
    if (encoder && packer->callback == msgpack_sbuffer_write &&
        flb_output_split_glue_pack_object(object, packer->data) == 0) {
        return 0;
    }

    return msgpack_pack_object(packer, *object);
}

/* Only a container is worth the call to the library. */
static inline int flb_split_pack_object(msgpack_packer *packer, msgpack_object object)
{
    if (object.type == MSGPACK_OBJECT_STR) {
        return flb_split_pack_str(packer, object.via.str.size) < 0 ? -1 :
               flb_split_pack_str_body(packer, object.via.str.ptr, object.via.str.size);
    }
    if (object.type == MSGPACK_OBJECT_MAP || object.type == MSGPACK_OBJECT_ARRAY) {
        return flb_split_encode_pack_object(flb_split_encoder_current(), packer, &object);
    }

    return flb_split_pack_scalar(packer, &object);
}

#endif

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in the decoders of metrics and traces, which would copy each
 * key of a map to the heap just to look it up. The two are built alike.
 */

#include <string.h>

#ifdef FLB_SPLIT_LIBRARY_ctraces
#include <ctraces/ctr_mpack_utils.h>
#define FLB_SPLIT_MPACK(name)  CTR_MPACK_##name
#define flb_split_known_key    ctr_mpack_map_entry_callback_t
#define ctr_mpack_unpack_map   flb_split_read_map
#else
#include <cmetrics/cmt_mpack_utils.h>
#define FLB_SPLIT_MPACK(name)  CMT_MPACK_##name
#define flb_split_known_key    cmt_mpack_map_entry_callback_t
#define cmt_mpack_unpack_map   flb_split_read_map
#endif

/* Returns the entry for the key that comes next, or NULL. */
static inline struct flb_split_known_key *flb_split_read_key(mpack_reader_t *reader,
                                                             struct flb_split_known_key *known)
{
    uint32_t size = mpack_expect_str(reader);
    const char *key = mpack_read_bytes_inplace(reader, size);

    mpack_done_str(reader);
    for (; key && size > 0 && known->identifier; known++) {
        if (known->identifier[0] == key[0] && strlen(known->identifier) == size &&
            memcmp(known->identifier, key, size) == 0) {
            return known;
        }
    }

    return NULL;
}

static int flb_split_read_map(mpack_reader_t *reader, struct flb_split_known_key *known,
                              void *context)
{
    int ret;
    uint32_t i;
    uint32_t count = mpack_expect_map_max(reader, FLB_SPLIT_MPACK(MAX_MAP_ENTRY_COUNT));
    struct flb_split_known_key *key;

    for (i = 0; i < count; i++) {
        key = flb_split_read_key(reader, known);
        ret = key ? key->handler(reader, i, context) : FLB_SPLIT_MPACK(UNEXPECTED_KEY_ERROR);
        if (ret != 0) {
            return ret;
        }
    }
    mpack_done_map(reader);

    return mpack_reader_error(reader) == mpack_ok ? 0 : FLB_SPLIT_MPACK(ENGINE_ERROR);
}

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The stackdriver output makes and frees 17 short strings for every record, more
 * than glibc keeps at hand. During a request these keep the freed ones for the
 * next record. They are ordinary strings, which any code may grow or free.
 */

#ifndef FLB_SPLIT_ENCODE_SPARES_H
#define FLB_SPLIT_ENCODE_SPARES_H

#include <fluent-bit/flb_sds.h>

/* The plugin's longest name has 41 bytes, and a few more spares than it needs do no harm. */
#define FLB_SPLIT_STRING_ROOM  55
#define FLB_SPLIT_MAX_STRINGS  24

struct flb_split_strings {
    int requests;                       /* that have begun and not ended */
    int count;
    flb_sds_t spare[FLB_SPLIT_MAX_STRINGS];
};

extern __thread struct flb_split_strings flb_split_strings;

/* Around each call of a plugin's flush */
void flb_split_strings_begin(void);
void flb_split_strings_end(void);

static inline flb_sds_t flb_split_string_create(const char *text)
{
    flb_sds_t string;
    struct flb_split_strings *strings = &flb_split_strings;
    size_t size = text ? strlen(text) : SIZE_MAX;

    if (size > FLB_SPLIT_STRING_ROOM || strings->requests == 0) {
        return flb_sds_create(text);
    }

    string = strings->count > 0 ? strings->spare[--strings->count]
                                : flb_sds_create_size(FLB_SPLIT_STRING_ROOM);
    if (string) {
        memcpy(string, text, size + 1);
        flb_sds_len_set(string, size);
    }

    return string;
}

static inline void flb_split_string_destroy(flb_sds_t string)
{
    struct flb_split_strings *strings = &flb_split_strings;

    if (string && flb_sds_alloc(string) == FLB_SPLIT_STRING_ROOM &&
        strings->requests > 0 && strings->count < FLB_SPLIT_MAX_STRINGS) {
        strings->spare[strings->count++] = string;
    }
    else {
        flb_sds_destroy(string);
    }
}

#endif

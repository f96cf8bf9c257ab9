/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in the encoder of InfluxDB's lines, which would reallocate its
 * text for every word that it adds.
 */

#include <cfl/cfl.h>

static inline void flb_split_sds_cat(cfl_sds_t *text, const char *more, int size)
{
    cfl_sds_t larger;

    if (text && *text && size > 0 && cfl_sds_avail(*text) < (size_t) size) {
        larger = cfl_sds_increase(*text, cfl_sds_len(*text) / 2 + size);
        *text = larger ? larger : *text;
    }
    cfl_sds_cat_safe(text, more, size);
}

#define cfl_sds_cat_safe  flb_split_sds_cat

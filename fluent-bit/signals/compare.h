/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in the readers of metrics and traces, which compare each key
 * with every one that they know. Most differ in the first character.
 */

#include <string.h>

static inline int flb_split_strcmp(const char *a, const char *b)
{
    return *a == *b ? strcmp(a, b) : (unsigned char) *a - (unsigned char) *b;
}

#undef strcmp
#define strcmp  flb_split_strcmp

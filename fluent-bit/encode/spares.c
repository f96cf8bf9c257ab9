/* SPDX-License-Identifier: Apache-2.0 */

#include "spares.h"

__thread struct flb_split_strings flb_split_strings;

void flb_split_strings_begin(void)
{
    flb_split_strings.requests++;
}

void flb_split_strings_end(void)
{
    flb_split_strings.requests--;
    while (flb_split_strings.count > 0) {
        flb_sds_destroy(flb_split_strings.spare[--flb_split_strings.count]);
    }
}

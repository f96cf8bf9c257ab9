/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Keeps oversized records in the storage of storage.keep.rejected. A flush only
 * collects them, because that storage belongs to the engine's thread.
 */

#ifndef FLB_SPLIT_DEAD_LETTER_H
#define FLB_SPLIT_DEAD_LETTER_H

#include "split_output.h"

void flb_split_dead_letter_add(struct flb_split_flush *flush,
                               const char *data, size_t size);
void flb_split_dead_letters_store(struct flb_split_flush *flush);
void flb_split_dead_letters_destroy(struct flb_split_flush *flush);

#endif

/* SPDX-License-Identifier: Apache-2.0 */

/* Preloaded into Fluent Bit by journal.py, to take the journal out of the shared library. */

#define _GNU_SOURCE
#include <dlfcn.h>

#include "../fluent-bit/common/flb_output_split_glue.h"

void *flb_output_split_glue_attempt_create(const struct flb_output_split_glue_store *store, int id,
                                           const struct flb_output_split_glue_chunk *chunk,
                                           int retry_limit)
{
    __typeof__(flb_output_split_glue_attempt_create) *create = dlsym(RTLD_NEXT, __func__);
    void *keeper = create(store, id, chunk, retry_limit);

    flb_output_split_glue_attempt_forgo_journal(keeper);
    return keeper;
}

void flb_output_split_glue_store_finish(const struct flb_output_split_glue_store *store, int id,
                                        const struct flb_output_split_glue_file *file)
{
    (void) store, (void) id, (void) file;
}

void flb_output_split_glue_journal_remove(const char *root, const char *stream, const char *name)
{
    (void) root, (void) stream, (void) name;
}

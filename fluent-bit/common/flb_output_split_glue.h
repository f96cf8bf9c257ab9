/* SPDX-License-Identifier: Apache-2.0 */

/* What only our own C calls. The rules of flb_output_split.h hold here too. */

#ifndef FLB_OUTPUT_SPLIT_GLUE_H
#define FLB_OUTPUT_SPLIT_GLUE_H

/* Generated from src/ffi. To update: UPDATE_HEADER=1 cargo test --test header */

#include <stdbool.h>
#include <stdint.h>
#include <flb_output_split.h>

/**
 * From flb_output_split_glue_store_addressee(): the chunk is not a requeued dead letter.
 */
#define FLB_OUTPUT_SPLIT_GLUE_ANY_OUTPUT -1

/**
 * From flb_output_split_glue_store_addressee(): the letter's output is not configured.
 */
#define FLB_OUTPUT_SPLIT_GLUE_NO_OUTPUT -2

/**
 * One configuration's `storage.path`. Once its outputs are added, any thread may use it.
 */
struct flb_output_split_glue_store;

/**
 * The service's `storage.*` keys. One that is not set is NULL or false.
 */
struct flb_output_split_glue_storage {
    const char *path;
    const char *rejected_path;
    const char *rejected_limit;
    bool keep_rejected;
    /**
     * Whether `storage.keep.rejected` is there at all.
     */
    bool keep_rejected_is_set;
    bool full_sync;
};

/**
 * One of an output's keys.
 */
struct flb_output_split_glue_setting {
    const char *name;
    const char *value;
};

/**
 * A chunk file that is up.
 */
struct flb_output_split_glue_file {
    const char *stream;
    const char *name;
    const char *metadata;
    size_t metadata_size;
    const char *data;
    size_t size;
};

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Returns NULL if there is no memory.
 */
struct flb_output_split_glue_store *flb_output_split_glue_store_create(const struct flb_output_split_glue_storage *keys);

/**
 * No flush may still be running.
 */
void flb_output_split_glue_store_destroy(struct flb_output_split_glue_store *store);

/**
 * `settings` are all that may choose where the output sends. Those with a NULL value are left out.
 */
void flb_output_split_glue_store_add_output(struct flb_output_split_glue_store *store,
                                            int id,
                                            const char *name,
                                            const struct flb_output_split_glue_setting *settings,
                                            size_t count);

/**
 * Notes that the engine is done with `file` for one output. A failure only costs duplicates.
 */
void flb_output_split_glue_store_finish(const struct flb_output_split_glue_store *store,
                                        int id,
                                        const struct flb_output_split_glue_file *file);

/**
 * Whether an earlier run noted that.
 */
bool flb_output_split_glue_store_has_finished(const struct flb_output_split_glue_store *store,
                                              int id,
                                              const struct flb_output_split_glue_file *file);

/**
 * The id of the only output that may have `file`, or else _ANY_OUTPUT or _NO_OUTPUT.
 */
int flb_output_split_glue_store_addressee(const struct flb_output_split_glue_store *store,
                                          const struct flb_output_split_glue_file *file);

/**
 * Whether `file` is a requeued dead letter that has been through its output's processors.
 */
bool flb_output_split_glue_is_processed(const struct flb_output_split_glue_file *file);

/**
 * Removes the journal of a chunk that has been deleted.
 */
void flb_output_split_glue_journal_remove(const char *root, const char *stream, const char *name);

/**
 * Whether a stopping engine leaves a chunk on disk for the next start, rather than retry it.
 * `attempts` and `retry_limit` are the engine's.
 */
bool flb_output_split_glue_leaves_chunk(int attempts, int retry_limit, bool is_reload);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FLB_OUTPUT_SPLIT_GLUE_H */

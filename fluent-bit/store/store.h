/* SPDX-License-Identifier: Apache-2.0 */

/* Joins the library's journal and dead letters to a running Fluent Bit. */

#ifndef FLB_SPLIT_STORE_H
#define FLB_SPLIT_STORE_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_task.h>
#include <flb_output_split_glue.h>

/* NULL if there is no storage.path. It lasts until the outputs have stopped. */
struct flb_output_split_glue_store *flb_split_store_get(struct flb_config *config);

int flb_split_is_on_disk(struct flb_input_chunk *ic);

/* Describes a chunk. Returns -1 unless it is a file, and is up. */
int flb_split_file_get(struct flb_input_chunk *ic,
                       struct flb_output_split_glue_file *file);

struct flb_split_flush;

/* Sets the keeper in a flush's options. Returns -1 if there is no memory. */
int flb_split_store_attempt_begin(struct flb_split_flush *flush);

/* Notes that an output is done with a chunk which stays on disk. */
void flb_split_store_finish(struct flb_task *task, struct flb_output_instance *ins);

/* For each result that is final, of any output. 'keeper' is its flush's, or NULL. */
void flb_split_store_conclude(struct flb_task *task, struct flb_output_instance *ins,
                              void *keeper);

/* Whether the engine is stopping, and the chunk would be there for the next start */
int flb_split_can_be_left(struct flb_task *task);

/* Destroys a task, and leaves its chunk on disk for the next start. */
void flb_split_task_leave(struct flb_task *task);

/* For the engine's hook to call in place of Fluent Bit's own */
__typeof__(flb_task_retry_create) flb_split_store_retry_create;

#endif

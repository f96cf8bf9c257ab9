/* SPDX-License-Identifier: Apache-2.0 */

/* Gives a flush its journal and dead letters. */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_storage.h>
#include <chunkio/chunkio.h>

#include "split_output.h"
#include "store.h"

__typeof__(flb_storage_quarantine_chunk) flb_split_quarantine_chunk;

int flb_split_store_attempt_begin(struct flb_split_flush *flush)
{
    struct flb_output_instance *ins = flush->split->ins;
    struct flb_input_chunk *ic = flush->task->ic;
    struct cio_chunk *file = ic->chunk;
    struct flb_event_chunk *original = flush->task->event_chunk;
    struct flb_output_split_glue_store *store = flb_split_store_get(ins->config);
    struct flb_output_split_glue_chunk chunk = {
        .name         = file->name,
        .stream       = flb_split_is_on_disk(ic) ? file->st->name : NULL,
        .tag          = original->tag,
        .data         = original->data,
        .size         = original->size,
        .is_metrics   = original->type == FLB_EVENT_TYPE_METRICS,
        .is_traces    = original->type == FLB_EVENT_TYPE_TRACES,
        .is_processed = original->data != flush->event_chunk->data,
        .is_backlog   = ic->fs_backlog
    };

    if (!store) {
        return 0;
    }
    flush->options.keeper = flb_output_split_glue_attempt_create(store, ins->id, &chunk,
                                                                 ins->retry_limit);

    return flush->options.keeper ? 0 : -1;
}

/*
 * The engine's copy of a chunk that has failed would hold the delivered records
 * too. It is told neither the task nor the output, but only the output's name.
 */
int flb_split_quarantine_chunk(struct flb_config *config, struct cio_chunk *chunk,
                               const char *tag, int status, const char *output)
{
    struct mk_list *head;
    struct flb_output_instance *ins;
    struct flb_split_flush *flush;

    mk_list_foreach(head, &config->outputs) {
        ins = mk_list_entry(head, struct flb_output_instance, _head);
        flush = flb_output_name(ins) == output ? flb_split_flush_find(ins, chunk) : NULL;
        if (flush && flb_output_split_glue_attempt_keeps_all(flush->options.keeper)) {
            return 0;
        }
    }

    return flb_storage_quarantine_chunk(config, chunk, tag, status, output);
}

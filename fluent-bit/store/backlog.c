/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Which outputs get a chunk that an earlier run left on disk: not those that
 * had finished with it, and for a requeued dead letter only its own. This holds
 * for every plugin, adopted or not. It all runs on the engine's thread, but for
 * flb_split_is_processed().
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_version.h>
#include <chunkio/chunkio.h>

#include "store.h"

__typeof__(flb_task_create) flb_split_task_create;
__typeof__(cio_chunk_close) flb_split_chunk_close;
int flb_split_is_processed(struct flb_task *task);

/* A chunk that flb_split_task_leave() is closing */
static __thread struct cio_chunk *spared;

/* Whether the chunk stays on disk once this output is done with it */
static int is_wanted_by_others(struct flb_task *task, struct flb_output_instance *ins)
{
    struct mk_list *head;

    mk_list_foreach(head, &task->retries) {
        if (mk_list_entry(head, struct flb_task_retry, _head)->o_ins != ins) {
            return FLB_TRUE;
        }
    }

    return task->users > 1;
}

void flb_split_store_finish(struct flb_task *task, struct flb_output_instance *ins)
{
    struct flb_output_split_glue_file file;
    struct flb_output_split_glue_store *store = flb_split_store_get(task->config);

    if (store && flb_split_file_get(task->ic, &file) == 0) {
        flb_output_split_glue_store_finish(store, ins->id, &file);
    }
}

void flb_split_store_conclude(struct flb_task *task, struct flb_output_instance *ins,
                              void *keeper)
{
    flb_output_split_glue_attempt_give_up(keeper, ins);
    if (is_wanted_by_others(task, ins) &&
        !flb_output_split_glue_attempt_has_journaled_all(keeper)) {
        flb_split_store_finish(task, ins);
    }
}

static void route_remove(struct flb_task *task, struct flb_task_route *route)
{
#if FLB_VERSION_MAJOR >= 5
    /* It no longer counts against the output's storage.total_limit_size. */
    flb_input_chunk_release_route(task->ic, route->out);
#endif
    mk_list_del(&route->_head);
    flb_free(route);
}

/* Leaves a task, which has a route or more, with one to this output alone. */
static void routes_replace(struct flb_task *task, struct flb_output_instance *ins)
{
    struct mk_list *routes = &task->routes;

    mk_list_entry_first(routes, struct flb_task_route, _head)->out = ins;
    while (routes->next != routes->prev) {
        route_remove(task, mk_list_entry_last(routes, struct flb_task_route, _head));
    }
}

struct flb_task *flb_split_task_create(uint64_t ref_id, const char *buf, size_t size,
                                       struct flb_input_instance *i_ins,
                                       struct flb_input_chunk *ic,
                                       const char *tag_buf, int tag_len,
                                       struct flb_config *config, int *err)
{
    int addressee = FLB_OUTPUT_SPLIT_GLUE_ANY_OUTPUT;
    struct mk_list *tmp;
    struct mk_list *head;
    struct flb_task *task;
    struct flb_task_route *route;
    struct flb_output_split_glue_file file;
    struct flb_output_split_glue_store *store = NULL;

    if (ic->fs_backlog && flb_split_file_get(ic, &file) == 0) {
        store = flb_split_store_get(config);
    }
    if (store) {
        addressee = flb_output_split_glue_store_addressee(store, &file);
    }
    if (addressee == FLB_OUTPUT_SPLIT_GLUE_NO_OUTPUT) {
        flb_input_chunk_destroy(ic, FLB_FALSE);
        *err = FLB_FALSE;
        return NULL;
    }

    task = flb_task_create(ref_id, buf, size, i_ins, ic, tag_buf, tag_len, config, err);
    if (!task || !store) {
        return task;
    }

    if (addressee != FLB_OUTPUT_SPLIT_GLUE_ANY_OUTPUT) {
        routes_replace(task, flb_output_get_instance(config, addressee));
    }
    mk_list_foreach_safe(head, tmp, &task->routes) {
        route = mk_list_entry(head, struct flb_task_route, _head);
        if (flb_output_split_glue_store_has_finished(store, route->out->id, &file)) {
            route_remove(task, route);
        }
    }
    if (mk_list_is_empty(&task->routes) == 0) {
        flb_task_destroy(task, FLB_TRUE);
        return NULL;
    }

    return task;
}

/* A dead letter holds its records as the output's processors left them. */
int flb_split_is_processed(struct flb_task *task)
{
    struct flb_output_split_glue_file file;

    return flb_task_from_fs_storage(task) && flb_split_file_get(task->ic, &file) == 0 &&
           flb_output_split_glue_is_processed(&file);
}

/*
 * Only a chunk that it is told to delete does flb_task_destroy() take out of its
 * input's tables, where the next record with that tag would look it up.
 */
void flb_split_task_leave(struct flb_task *task)
{
    spared = ((struct flb_input_chunk *) task->ic)->chunk;
    flb_task_destroy(task, FLB_TRUE);
    spared = NULL;
}

/* The journal goes after its chunk, so that a crash between them resends nothing. */
void flb_split_chunk_close(struct cio_chunk *chunk, int delete)
{
    flb_sds_t name = NULL;
    const char *root = chunk->ctx->options.root_path;
    const char *stream = chunk->st->name;

    delete = delete && chunk != spared;
    if (delete && cio_chunk_is_file(chunk)) {
        name = flb_sds_create(chunk->name);
    }
    cio_chunk_close(chunk, delete);

    if (name) {
        flb_output_split_glue_journal_remove(root, stream, name);
        flb_sds_destroy(name);
    }
}

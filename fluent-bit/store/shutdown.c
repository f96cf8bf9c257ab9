/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Keeps a stopping engine from deleting a chunk that it could not deliver.
 * flb_engine.c is compiled to call these hooks.
 *
 * A retry that is left for the next start stays in its task's list, so that the
 * engine keeps the chunk, but it is never scheduled. Once every output has
 * finished with a chunk or left it, the chunk is closed.
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_scheduler.h>
#include <fluent-bit/flb_storage.h>

#include <limits.h>

#include "split_output.h"
#include "store.h"

/* The attempts of a retry that is left for the next start */
#define LEFT  INT_MAX

__typeof__(flb_sched_request_create) flb_split_sched_request_create;
__typeof__(flb_task_running_count) flb_split_task_running_count;
__typeof__(flb_storage_chunk_count) flb_split_storage_chunk_count;

int flb_split_can_be_left(struct flb_task *task)
{
    return task->config->is_shutting_down && flb_split_is_on_disk(task->ic);
}

/* While the engine stops, retry_limit does not end a chunk on disk. */
struct flb_task_retry *flb_split_store_retry_create(struct flb_task *task,
                                                    struct flb_output_instance *ins)
{
    int attempts;
    struct flb_task_retry *retry = flb_split_retry_get(task, ins);

    if (!retry || !flb_split_can_be_left(task)) {
        return flb_task_retry_create(task, ins);
    }

    attempts = retry->attempts;
    retry->attempts = 0;
    flb_task_retry_create(task, ins);
    retry->attempts += attempts;

    return retry;
}

int flb_split_sched_request_create(struct flb_config *config, void *data, int tries)
{
    struct flb_task_retry *retry = data;

    if (!flb_split_can_be_left(retry->parent) ||
        !flb_output_split_glue_leaves_chunk(retry->attempts, retry->o_ins->retry_limit,
                                            config->shutdown_by_hot_reloading)) {
        return flb_split_schedule_retry(config, data, tries);
    }

    retry->attempts = LEFT;
    flb_plg_info(retry->o_ins, "[split] chunk '%s' stays on disk for the next start",
                 flb_input_chunk_get_name(retry->parent->ic));

    return 0;
}

/*
 * The engine hurries no retry of a task that was running when it began to stop.
 * A reload would wait out that back-off, so it leaves any chunk that is idle.
 */
static int is_left(struct flb_task *task)
{
    struct mk_list *head;

    mk_list_foreach(head, &task->retries) {
        if (mk_list_entry(head, struct flb_task_retry, _head)->attempts != LEFT &&
            !task->config->shutdown_by_hot_reloading) {
            return FLB_FALSE;
        }
    }

    return task->users == 0 && mk_list_is_empty(&task->retries) != 0 &&
           flb_split_can_be_left(task);
}

/* A request whose reply is never read is sent again, so those in flight get a second. */
static void grace_extend(struct flb_config *config)
{
    int is_draining = FLB_FALSE;
    struct mk_list *head;

    mk_list_foreach(head, &config->outputs) {
        is_draining |= flb_split_drain(mk_list_entry(head, struct flb_output_instance, _head));
    }
    if (is_draining) {
        config->grace = config->grace_count + 1;
    }
}

/* A stopping engine asks this every second, and stops when nothing is running. */
int flb_split_task_running_count(struct flb_config *config)
{
    struct mk_list *tmp;
    struct mk_list *head;
    struct mk_list *t_head;
    struct flb_task *task;
    struct flb_input_instance *in;

    if (config->grace >= 0 && config->grace_count >= config->grace) {
        grace_extend(config);
    }

    mk_list_foreach(head, &config->inputs) {
        in = mk_list_entry(head, struct flb_input_instance, _head);
        mk_list_foreach_safe(t_head, tmp, &in->tasks) {
            task = mk_list_entry(t_head, struct flb_task, _head);
            if (is_left(task)) {
                flb_split_task_leave(task);
            }
        }
    }

    return flb_task_running_count(config);
}

/*
 * It also waits for the chunks on disk, even those that its paused backlog input
 * will never queue. With no end to grace, as in a hot reload, that is for ever.
 */
void flb_split_storage_chunk_count(struct flb_config *config, int *mem_chunks,
                                   int *fs_chunks)
{
    struct mk_list *head;
    struct mk_list *c_head;
    struct flb_input_instance *in;

    flb_storage_chunk_count(config, mem_chunks, fs_chunks);
    if (!config->shutdown_by_hot_reloading && config->storage_bl_flush_on_shutdown) {
        return;
    }

    *fs_chunks = 0;
    mk_list_foreach(head, &config->inputs) {
        in = mk_list_entry(head, struct flb_input_instance, _head);
        mk_list_foreach(c_head, &in->chunks) {
            *fs_chunks += flb_split_is_on_disk(
                mk_list_entry(c_head, struct flb_input_chunk, _head));
        }
    }
}

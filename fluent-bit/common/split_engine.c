/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The part of a flush that must run on the engine's thread. flb_engine.c is
 * compiled to call two functions here in place of flb_task_retry_create() and
 * flb_task_retry_clean(), one of which it calls for every result.
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_metrics.h>
#include <fluent-bit/flb_router.h>
#include <fluent-bit/flb_scheduler.h>
#include <fluent-bit/flb_task.h>

#include "flb_output_split_glue.h"
#include "split_output.h"
#include "../store/store.h"

__typeof__(flb_task_retry_create) flb_split_task_retry_create;
__typeof__(flb_task_retry_clean) flb_split_task_retry_clean;

/* The seconds that the destination asked for, until the retry is scheduled */
static __thread size_t retry_after;

/* Counts the records that did not share the result of their chunk. */
static void count(struct flb_split_flush *flush)
{
    uint64_t ts = cfl_time_now();
    size_t sent = flush->uncounted_sent;
    size_t dropped = flush->uncounted_dropped;
    struct flb_output_instance *ins = flush->split->ins;
    int is_logs = flush->task->event_chunk->type == FLB_EVENT_TYPE_LOGS;
    struct flb_router *router = is_logs ? ins->config->router : NULL;
    char *route[] = {
        (char *) flb_input_name(flush->task->i_ins), (char *) flb_output_name(ins)
    };

    cmt_counter_add(ins->cmt_proc_records, ts, sent, 1, &route[1]);
    cmt_counter_add(ins->cmt_dropped_records, ts, dropped, 1, &route[1]);

    if (router && sent > 0) {
        cmt_counter_add(router->logs_records_total, ts, sent, 2, route);
    }
    if (router && dropped > 0) {
        cmt_counter_add(router->logs_drop_records_total, ts, dropped, 2, route);
    }

#ifdef FLB_HAVE_METRICS
    if (ins->metrics) {
        flb_metrics_sum(FLB_METRIC_OUT_OK_RECORDS, sent, ins->metrics);
        flb_metrics_sum(FLB_METRIC_OUT_DROPPED_RECORDS, dropped, ins->metrics);
    }
#endif
}

static void finish(struct flb_split_flush *flush)
{
    if (flush && flush->uncounted_sent + flush->uncounted_dropped > 0) {
        count(flush);
    }
    if (flush) {
        flb_split_flush_destroy(flush);
    }
}

static struct flb_split_flush *flush_get(struct flb_task *task,
                                         struct flb_output_instance *ins)
{
    return flb_split_flush_find(ins, ((struct flb_input_chunk *) task->ic)->chunk);
}

struct flb_task_retry *flb_split_retry_get(struct flb_task *task,
                                           struct flb_output_instance *ins)
{
    struct mk_list *head;
    struct flb_task_retry *retry;

    mk_list_foreach(head, &task->retries) {
        retry = mk_list_entry(head, struct flb_task_retry, _head);
        if (retry->o_ins == ins) {
            return retry;
        }
    }

    return NULL;
}

struct flb_task_retry *flb_split_task_retry_create(struct flb_task *task,
                                                   struct flb_output_instance *ins)
{
    int attempts = -1;
    struct flb_task_retry *retry = flb_split_retry_get(task, ins);
    struct flb_split_flush *flush = flush_get(task, ins);

    retry_after = flush ? flush->stats.retry_after : 0;
    if (flush) {
        attempts = flb_output_split_glue_attempts_after(&flush->stats,
                                                        retry ? retry->attempts : -1,
                                                        flb_split_can_be_left(task));
    }

    /* An attempt that does not count must pass the engine's check of retry_limit. */
    if (attempts >= 0 && retry) {
        retry->attempts = 0;
    }
    retry = flb_split_store_retry_create(task, ins);
    if (attempts >= 0 && retry) {
        retry->attempts = attempts;
    }

    /* With no retry the engine gives up, and goes on to flb_task_retry_clean(). */
    if (retry) {
        finish(flush);
    }

    return retry;
}

/* The scheduler takes no delay, but picks one from between these two settings. */
int flb_split_schedule_retry(struct flb_config *config, void *data, int tries)
{
    int seconds;
    unsigned int base = config->sched_base;
    unsigned int cap = config->sched_cap;

    if (retry_after > base) {
        config->sched_base = retry_after;
        config->sched_cap = retry_after;
        tries = 0;
    }
    seconds = flb_sched_request_create(config, data, tries);
    config->sched_base = base;
    config->sched_cap = cap;
    retry_after = 0;

    return seconds;
}

int flb_split_task_retry_clean(struct flb_task *task, struct flb_output_instance *ins)
{
    struct flb_split *split = flb_split_get(ins);
    struct flb_split_flush *flush = flush_get(task, ins);

    if (split && split->cb_task_done) {
        split->cb_task_done(split, task);
    }
    flb_split_store_conclude(task, ins, flush ? flush->options.keeper : NULL);
    finish(flush);

    return flb_task_retry_clean(task, ins);
}

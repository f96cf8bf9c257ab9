/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The part of a flush that must run on the engine's thread. flb_engine.c is
 * compiled to call these two functions in place of flb_task_retry_create() and
 * flb_task_retry_clean(), one of which it calls for every result.
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_metrics.h>
#include <fluent-bit/flb_router.h>
#include <fluent-bit/flb_task.h>

#include "split_output.h"
#include "split_dead_letter.h"

__typeof__(flb_task_retry_create) flb_split_task_retry_create;
__typeof__(flb_task_retry_clean) flb_split_task_retry_clean;

/* Counts the records that did not share the result of their chunk. */
static void count(struct flb_split_flush *flush)
{
    uint64_t ts = cfl_time_now();
    size_t sent = flush->uncounted_sent;
    size_t dropped = flush->uncounted_dropped;
    struct flb_output_instance *ins = flush->split->ins;
    struct flb_router *router = ins->config->router;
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
    if (flush) {
        count(flush);
        flb_split_dead_letters_store(flush);
        flb_split_flush_destroy(flush);
    }
}

static struct flb_task_retry *retry_get(struct flb_task *task,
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

/*
 * A chunk sent as twelve requests meets a passing fault twelve times as often,
 * so retry_limit counts only the attempts since the last one that made progress.
 */
struct flb_task_retry *flb_split_task_retry_create(struct flb_task *task,
                                                   struct flb_output_instance *ins)
{
    int progressed;
    struct flb_task_retry *retry = retry_get(task, ins);
    struct flb_split_flush *flush = flb_split_flush_take(task, ins);

    /* A retry that was not resumed has only done the same work again. */
    progressed = flush && flush->stats.progressed && (!retry || flush->stats.resumed);
    finish(flush);

    if (progressed && retry) {
        retry->attempts = 0;
    }
    retry = flb_task_retry_create(task, ins);
    if (progressed && retry) {
        retry->attempts = 0;
    }

    return retry;
}

int flb_split_task_retry_clean(struct flb_task *task, struct flb_output_instance *ins)
{
    finish(flb_split_flush_take(task, ins));

    return flb_task_retry_clean(task, ins);
}

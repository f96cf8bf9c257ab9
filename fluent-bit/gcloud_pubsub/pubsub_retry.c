/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Retries past Fluent Bit's default limit of one: for the gcloud_pubsub output,
 * and for a chunk that the input asks that for. flb_engine.c is compiled to call
 * the two functions at the end, which wrap the splitter's own.
 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_scheduler.h>
#include <fluent-bit/flb_version.h>

#include "pubsub_retry.h"
#include "pubsub_watch.h"
#include "split_output.h"
#include "../store/store.h"

/* With the default scheduler.base, a wait then grows to 80 seconds at most */
#define MAX_DOUBLINGS  4

/* For a turn that comes while no result does */
#define TICK_MS        500

__typeof__(flb_task_retry_create) flb_split_task_retry_create;
__typeof__(flb_task_retry_create) flb_pubsub_task_retry_create;
__typeof__(flb_task_retry_clean) flb_split_task_retry_clean;
__typeof__(flb_task_retry_clean) flb_pubsub_task_retry_clean;

/* The outputs of the engine that runs on this thread */
static __thread struct flb_pubsub_retries *outputs;

static bool has_default_limit(struct flb_output_instance *ins)
{
#if FLB_VERSION_MAJOR >= 5
    return !ins->retry_limit_is_set;
#else
    return ins->retry_limit == 1;
#endif
}

static void bring_forward(struct flb_config *config, void *data)
{
    struct flb_task *task;
    struct flb_task_retry *retry;
    struct flb_pubsub_retries *own = data;

    while ((task = flb_pubsub_next_due(own->publisher)) != NULL) {
        retry = flb_split_retry_get(task, own->ins);

        /* One that is no longer scheduled has started by itself */
        if (retry && flb_sched_request_invalidate(config, retry) == 0 &&
            flb_sched_retry_now(config, retry) == -1) {
            flb_task_retry_reschedule(retry, config);
        }
    }
}

int flb_pubsub_retries_start(struct flb_pubsub_retries *retries, bool ordered)
{
    struct flb_output_instance *ins = retries->ins;

    retries->has_limit = !has_default_limit(ins);
    if (!retries->has_limit) {
        ins->retry_limit = FLB_OUT_RETRY_UNLIMITED;
    }
    else if (ins->retry_limit == FLB_PUBSUB_ONE_RETRY) {
        ins->retry_limit = 1;
    }

    if (ordered && flb_sched_timer_cb_create(ins->config->sched, FLB_SCHED_TIMER_CB_PERM,
                                             TICK_MS, bring_forward, retries, NULL) != 0) {
        return -1;
    }

    retries->next = outputs;
    outputs = retries;

    return 0;
}

void flb_pubsub_retries_stop(struct flb_pubsub_retries *retries)
{
    struct flb_pubsub_retries **link;

    for (link = &outputs; *link; link = &(*link)->next) {
        if (*link == retries) {
            *link = retries->next;
            return;
        }
    }
}

void flb_pubsub_retries_forget(uint64_t place)
{
    struct flb_pubsub_retries *own;

    for (own = outputs; own; own = own->next) {
        flb_pubsub_forget(own->publisher, place, own->has_limit);
    }
}

static struct flb_pubsub_retries *find(struct flb_output_instance *ins)
{
    struct flb_pubsub_retries *own = outputs;

    while (own && own->ins != ins) {
        own = own->next;
    }

    return own;
}

static enum flb_pubsub_retry decide(struct flb_task *task, struct flb_output_instance *ins)
{
    struct flb_input_chunk *ic = task->ic;
    struct flb_pubsub_retries *own = find(ins);
    struct flb_pubsub_setback setback;

    /* The store keeps such a chunk for the next start */
    if (flb_split_can_be_left(task)) {
        return FLB_PUBSUB_RETRY_COUNTED;
    }

    if (!own) {
        return has_default_limit(ins) && flb_pubsub_watch_wants_retry(task) ?
               FLB_PUBSUB_RETRY_PERSIST : FLB_PUBSUB_RETRY_COUNTED;
    }

    /* This task's own retry is not scheduled yet, so the others go first */
    bring_forward(ins->config, own);

    setback.has_limit = own->has_limit;
    setback.is_reloading = ins->config->shutdown_by_hot_reloading;

    return flb_pubsub_retry(own->publisher, flb_pubsub_place(ic), setback);
}

struct flb_task_retry *flb_pubsub_task_retry_create(struct flb_task *task,
                                                    struct flb_output_instance *ins)
{
    enum flb_pubsub_retry decision = decide(task, ins);
    struct flb_task_retry *retry = flb_split_retry_get(task, ins);
    int attempts = retry ? retry->attempts : 0;

    if (decision == FLB_PUBSUB_RETRY_COUNTED) {
        return flb_split_task_retry_create(task, ins);
    }

    /* The engine takes this for the end of its retries, and cleans up */
    if (decision == FLB_PUBSUB_RETRY_GIVE_UP) {
        return NULL;
    }

    /* Any limit lets a first retry pass */
    if (retry) {
        retry->attempts = 0;
    }
    retry = flb_split_task_retry_create(task, ins);

    /* The splitter leaves it at zero after an attempt that made progress */
    if (retry && retry->attempts > 0) {
        attempts += decision == FLB_PUBSUB_RETRY_PERSIST && attempts < MAX_DOUBLINGS;
        retry->attempts = attempts;
    }

    return retry;
}

int flb_pubsub_task_retry_clean(struct flb_task *task, struct flb_output_instance *ins)
{
    struct flb_pubsub_retries *own = find(ins);

    if (own) {
        flb_pubsub_forget(own->publisher, flb_pubsub_place(task->ic), own->has_limit);
        bring_forward(ins->config, own);
    }

    return flb_split_task_retry_clean(task, ins);
}

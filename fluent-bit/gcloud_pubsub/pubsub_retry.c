/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Retries past Fluent Bit's default limit of one, for a chunk that an input
 * asks that for. flb_engine.c is compiled to call these two functions, which
 * wrap the splitter's own.
 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_output.h>
#include <fluent-bit/flb_version.h>

#include "pubsub_watch.h"

/* With the default scheduler.base, the wait then grows to 40 seconds at most */
#define MAX_DOUBLINGS 3

__typeof__(flb_task_retry_create) flb_split_task_retry_create;
__typeof__(flb_task_retry_create) flb_pubsub_task_retry_create;
__typeof__(flb_task_retry_clean) flb_split_task_retry_clean;
__typeof__(flb_task_retry_clean) flb_pubsub_task_retry_clean;

static bool has_default_limit(struct flb_output_instance *ins)
{
#if FLB_VERSION_MAJOR >= 5
    return !ins->retry_limit_is_set;
#else
    return ins->retry_limit == 1;
#endif
}

struct flb_task_retry *flb_pubsub_task_retry_create(struct flb_task *task,
                                                    struct flb_output_instance *ins)
{
    int limit = ins->retry_limit;
    struct flb_task_retry *retry;

    if (!has_default_limit(ins) || !flb_pubsub_watch_wants_retry(task)) {
        return flb_split_task_retry_create(task, ins);
    }

    ins->retry_limit = FLB_OUT_RETRY_UNLIMITED;
    retry = flb_split_task_retry_create(task, ins);
    ins->retry_limit = limit;

    if (retry && retry->attempts > MAX_DOUBLINGS) {
        retry->attempts = MAX_DOUBLINGS;
    }

    return retry;
}

int flb_pubsub_task_retry_clean(struct flb_task *task, struct flb_output_instance *ins)
{
    return flb_split_task_retry_clean(task, ins);
}

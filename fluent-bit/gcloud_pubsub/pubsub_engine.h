/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included before flb_engine.c, to let us hear the result of each flush. The
 * engine takes the same steps after a refusal as when it gives up, so nothing
 * that it calls later tells them apart.
 */

#ifndef FLB_PUBSUB_ENGINE_H
#define FLB_PUBSUB_ENGINE_H

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_config.h>
#include <fluent-bit/flb_task.h>

/* Returns the result that the engine is to act on. */
int flb_pubsub_task_result(struct flb_config *config, int task_id, int output_id, int result);

static inline int flb_pubsub_task_ret(struct flb_config *config, uint32_t key)
{
    return flb_pubsub_task_result(config, FLB_TASK_ID(key), FLB_TASK_OUT(key),
                                  FLB_TASK_RET(key));
}

#undef FLB_TASK_RET
#define FLB_TASK_RET(key) flb_pubsub_task_ret(config, key)

#endif

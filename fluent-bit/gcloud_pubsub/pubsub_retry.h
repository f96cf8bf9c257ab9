/* SPDX-License-Identifier: Apache-2.0 */

/* Lets a gcloud_pubsub output decide how long, and when, its chunks are retried */

#ifndef FLB_PUBSUB_RETRY_H
#define FLB_PUBSUB_RETRY_H

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_output.h>

#include <flb_pubsub.h>

/* Stands for 'retry_limit 1' until cb_init, as v4.2 cannot tell that from none */
#define FLB_PUBSUB_ONE_RETRY  (-2)

struct flb_pubsub_retries {
    /* set by the output */
    struct flb_output_instance *ins;
    struct flb_pubsub_publisher *publisher;

    bool has_limit;
    struct flb_pubsub_retries *next;
};

/* The library's name for a chunk */
static inline uint64_t flb_pubsub_place(struct flb_input_chunk *ic)
{
    return (uintptr_t) ic->chunk;
}

/* All must be called on the engine's thread */
int flb_pubsub_retries_start(struct flb_pubsub_retries *retries, bool ordered);
void flb_pubsub_retries_stop(struct flb_pubsub_retries *retries);

/* Tells each output that a chunk is gone */
void flb_pubsub_retries_forget(uint64_t place);

#endif

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Tells each gcloud_pubsub input what becomes of chunks, so that it can
 * acknowledge a message once its records have left Fluent Bit.
 */

#ifndef FLB_PUBSUB_WATCH_H
#define FLB_PUBSUB_WATCH_H

#include <stdbool.h>

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_task.h>
#include <chunkio/chunkio.h>

#include <flb_pubsub.h>

struct flb_pubsub_watch {
    /* set by the input */
    struct flb_pubsub_subscriber *subscriber;
    struct flb_config *config;
    struct cio_stream *stream;      /* which has the input's own chunks */
    void (*wake)(void *data);
    void *data;

    /* set by the input while it appends */
    int appending;

    struct flb_pubsub_watch *next;
};

/* Both must be called on the engine's thread */
void flb_pubsub_watch_start(struct flb_pubsub_watch *watch);
void flb_pubsub_watch_stop(struct flb_pubsub_watch *watch);

/* Whether this thread's engine has an input, and what tells each one of an event */
bool flb_pubsub_is_watched(void);
void flb_pubsub_tell(enum flb_pubsub_event event, uint64_t place);

/* Whether any input wants a retry of this task beyond the default limit */
bool flb_pubsub_watch_wants_retry(struct flb_task *task);

#endif

/* SPDX-License-Identifier: Apache-2.0 */

/* Runs a stock plugin's flush on one range after another. */

#ifndef FLB_SPLIT_ATTEMPT_H
#define FLB_SPLIT_ATTEMPT_H

#include <fluent-bit/flb_output_plugin.h>

#include "split_output.h"

/* What the hooks saw while the plugin had one range */
struct flb_split_seen {
    int result;              /* what the plugin returned                       */
    int classified;          /* the reply to its last request                  */
    int requests;            /* requests made or withheld                      */
    int accepted;            /* of those before the last                       */
    int handled;             /* the failure is ours to deal with, not to log   */
    size_t raw_size;         /* of the last buffer compressed                  */

    /* plugins that end requests themselves */
    int formatted;           /* a body exists, so no more records are decoded  */
    int exhausted;           /* the decoder reached the end of the range       */
    int stopped;             /* the plugin asked for more, from stop_offset    */
    size_t stop_offset;
    size_t entries;          /* records in the body, or 0 if not known         */
};

struct flb_split_attempt {
    cothread_t coroutine;
    struct flb_split *split;
    struct flb_output_plugin *stock;
    struct flb_output_flush *out_flush;
    struct flb_event_chunk range;
    struct flb_output_split_body *body;     /* set while the plugin runs */
    struct flb_split_seen seen;
    int has_sent;
    size_t resent;
    struct flb_output_split_stats stats;
    struct flb_split_attempt *next;
};

/* Sends a log chunk, and returns FLB_OK, FLB_RETRY or FLB_ERROR. */
int flb_split_attempt_run(struct flb_split *split, struct flb_output_plugin *stock,
                          struct flb_event_chunk *event_chunk,
                          struct flb_output_flush *out_flush);

/* The attempt whose plugin code is running now, if any */
struct flb_split_attempt *flb_split_attempt_current(void);

/* Frees the attempts of an instance that this thread will never resume. */
void flb_split_attempts_abandon(struct flb_split *split);

#endif

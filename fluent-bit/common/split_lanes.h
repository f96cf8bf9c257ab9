/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Sends a flush's requests side by side. Each runs on a coroutine of its own,
 * a lane, which has all the stack that the plugin's flush would have had.
 */

#ifndef FLB_SPLIT_LANES_H
#define FLB_SPLIT_LANES_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_upstream.h>

#include "split_output.h"

/* Formats and sends one request, as format_cb and send_cb do, and returns its outcome. */
typedef int (*flb_split_request_cb)(void *context,
                                    struct flb_output_split_request *request);

struct flb_split_lane {
    struct flb_coro *coro;
    struct flb_split_flush *flush;
    struct flb_output_split_request *request;   /* NULL while it is free      */
    int outcome;
    int is_done;
    int is_abandoned;
    int is_asleep;
    struct flb_connection *connection;          /* that it is waiting on      */
    struct flb_http_client *client;             /* if head and body go as one */
    void *data;                                 /* the request callback's own */
    struct flb_split_lane *next_of_flush;
    struct flb_split_lane *next_of_thread;
};

/*
 * In place of flb_output_split_send(): sends the flush's log chunk through 'cb',
 * and returns FLB_OK, FLB_RETRY or FLB_ERROR. 'context' is also partition_cb's.
 */
int flb_split_lanes_send(struct flb_split_flush *flush, flb_split_request_cb cb,
                         void *context, struct flb_output_split_stats *stats);

/* The same for any chunk. It takes over 'machine', which may be NULL for a retry. */
int flb_split_lanes_run(struct flb_split_flush *flush,
                        struct flb_output_split_flush *machine,
                        flb_split_request_cb cb, void *context,
                        struct flb_output_split_stats *stats);

/* The lane whose request is running now, if any */
struct flb_split_lane *flb_split_lane_current(void);

/* Fails the requests of a flush that will never be resumed, and frees its lanes. */
void flb_split_lanes_destroy(struct flb_split_flush *flush);

/* flb_upstream_conn_get(), but a lane waits while net.max_worker_connections are in use. */
__typeof__(flb_upstream_conn_get) flb_split_conn_get;

/* Suspends the current coroutine. flb_time_sleep() drops the part below a second. */
int flb_split_sleep(int ms);

/* Sleeps for as long as flb_output_split_glue_nap() says, and returns whether it did. */
int flb_split_nap(int awaited, uint32_t *slept_ms);

uint64_t flb_split_nanoseconds(clockid_t clock);

#endif

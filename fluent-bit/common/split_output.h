/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Joins an output plugin that calls flb_output_split_send() to Fluent Bit: the
 * split_* keys, metrics, the engine's counters and retries, the journal and
 * dead letters.
 *
 *   cb_init:   ctx->split = flb_split_create(ins, "http");
 *   cb_flush:  flush = flb_split_flush_begin(ctx->split, event_chunk, out_flush);
 *              ret = flb_output_split_send(ins, ..., &flush->options, ..., &stats);
 *              flb_split_flush_end(flush, ret, &stats);
 *              FLB_OUTPUT_RETURN(ret);
 *   cb_exit:   flb_split_destroy(ctx->split);
 *
 * To send requests side by side, call flb_split_lanes_send() from split_lanes.h
 * in place of flb_output_split_send().
 */

#ifndef FLB_SPLIT_OUTPUT_H
#define FLB_SPLIT_OUTPUT_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_version.h>
#include <flb_output_split.h>

#include "split_metrics.h"

/* Whether this Fluent Bit reads the seconds of a time as signed */
#define FLB_SPLIT_SIGNED_SECONDS  (FLB_VERSION_MAJOR * 100 + FLB_VERSION_MINOR < 501)

/* The library reads the values and knows the defaults, so all are strings. */
#define FLB_SPLIT_KEY(name, flags, description)                                 \
    { FLB_CONFIG_MAP_STR, name, NULL, flags, FLB_FALSE, 0, description }

/* The entries to put in a plugin's config map */
#define FLB_SPLIT_CONFIG_MAP                                                    \
    FLB_SPLIT_KEY("split_on_payload_too_large", 0,                              \
        "Send a chunk as several requests if it is too large for the "          \
        "destination (default: on)"),                                           \
    FLB_SPLIT_KEY("split_max_depth", 0,                                         \
        "How many times a refused request may be halved (default: 16)"),        \
    FLB_SPLIT_KEY("split_drop_oversized_record", 0,                             \
        "Drop a record that is too large by itself; off fails or retries it "   \
        "as the plugin would (default: on)"),                                   \
    FLB_SPLIT_KEY("split_truncate_oversized_record", 0,                         \
        "Shorten the longest string of a record that is too large by itself "   \
        "(default: off)"),                                                      \
    FLB_SPLIT_KEY("split_max_body_size", 0,                                     \
        "Never send a larger request body (default: the destination's limit)"), \
    FLB_SPLIT_KEY("split_max_raw_size", 0,                                      \
        "The same, before compression"),                                        \
    FLB_SPLIT_KEY("split_max_records", 0,                                       \
        "The same, in records"),                                                \
    FLB_SPLIT_KEY("split_max_in_flight", 0,                                     \
        "The most requests that the output sends side by side; 1 keeps the "    \
        "order within a chunk (default: 64)"),                                  \
    FLB_SPLIT_KEY("split_narrow_failures", 0,                                   \
        "Try a failure that no rule explains again with fewer records "         \
        "(default: on)"),                                                       \
    FLB_SPLIT_KEY("split_too_large_reply", FLB_CONFIG_MAP_MULT,                 \
        "A status and a text that also mean 'too large'; may repeat")

/* One for each output instance */
struct flb_split {
    struct flb_output_instance *ins;
    int enabled;                        /* if not, a flush never halves      */
    int is_draining;                    /* see flb_split_drain()             */
    struct flb_output_split_destination *destination;
    struct flb_output_split_options options;
    struct flb_split_metrics metrics;
    struct mk_list flushes;             /* running, or waiting for the engine */
    struct flb_split_encoder *encoder;  /* of an adopted output, or NULL     */
    struct flb_split_signals *signals;  /* likewise                          */
    void (*cb_task_done)(struct flb_split *, struct flb_task *);    /* or NULL */
    void *context;                      /* for flb_split_get_by_context()    */
    void *data;                         /* the caller's own                  */
    struct mk_list _head;
};

/* One attempt at a chunk, until the engine has heard its result */
struct flb_split_flush {
    struct flb_output_split_options options;
    struct flb_split *split;
    struct flb_task *task;
    void *chunk;                        /* the task's, as chunkio knows it   */
    struct flb_event_chunk *event_chunk;
    struct flb_output_flush *out_flush;
    uint32_t slept_ms;

    /* for split_lanes.c */
    struct flb_output_split_flush *machine;
    int (*request_cb)(void *, struct flb_output_split_request *);
    void *request_context;
    struct flb_split_lane *lanes;
    int is_waiting;

    /* left for the engine's thread */
    struct flb_output_split_stats stats;
    size_t uncounted_sent;
    size_t uncounted_dropped;
    int is_final;

    struct mk_list _head;
};

/* Gives the instance's keys to 'destination'. Each logs a bad value, and returns -1. */
int flb_split_keys_read(struct flb_output_instance *ins,
                        struct flb_output_split_destination *destination);
int flb_split_key_refuse(struct flb_output_instance *ins, const char *key,
                         const char *value, const char *takes);

/* Reads the instance's keys. On failure it logs the cause and returns NULL. */
struct flb_split *flb_split_create(struct flb_output_instance *ins,
                                   const char *destination);

/* Call it first in cb_exit: a suspended request is failed, and its plugin code runs. */
void flb_split_destroy(struct flb_split *split);

struct flb_split *flb_split_get(struct flb_output_instance *ins);
struct flb_split *flb_split_get_by_context(void *out_context);

/* Returns NULL if there is no memory. The engine frees the flush. */
struct flb_split_flush *flb_split_flush_begin(struct flb_split *split,
                                              struct flb_event_chunk *event_chunk,
                                              struct flb_output_flush *out_flush);
void flb_split_flush_end(struct flb_split_flush *flush, int result,
                         const struct flb_output_split_stats *stats);

/* True once the grace period is over: format_cb then returns _RETRY. */
int flb_split_is_stopping(struct flb_split *split);

/*
 * For the engine, as grace ends: stops an output that it would cut off in a chunk
 * on disk. Returns true, once, if that output has replies to wait for.
 */
int flb_split_drain(struct flb_output_instance *ins);

/* For the engine: the ended flush of a chunk, if it was one of ours. */
struct flb_split_flush *flb_split_flush_find(struct flb_output_instance *ins,
                                             void *chunk);
void flb_split_flush_destroy(struct flb_split_flush *flush);

/* For the engine: a task's retry for this output, or NULL. */
struct flb_task_retry *flb_split_retry_get(struct flb_task *task,
                                           struct flb_output_instance *ins);

/* For the engine: flb_sched_request_create(), but no sooner than Retry-After asked. */
int flb_split_schedule_retry(struct flb_config *config, void *data, int tries);

#endif

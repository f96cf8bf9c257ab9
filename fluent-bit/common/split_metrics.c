/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>
#include <cmetrics/cmt_counter.h>
#include <cmetrics/cmt_gauge.h>
#include <cmetrics/cmt_histogram.h>

#include "split_metrics.h"

#define NAMESPACE  "fluentbit"
#define SUBSYSTEM  "output_split"

static char *outcomes[] = {
    [FLB_OUTPUT_SPLIT_SENT]        = "sent",
    [FLB_OUTPUT_SPLIT_TOO_LARGE]   = "too_large",
    [FLB_OUTPUT_SPLIT_RETRY]       = "retry",
    [FLB_OUTPUT_SPLIT_ERROR]       = "error",
    [FLB_OUTPUT_SPLIT_TRY_SMALLER] = "reset",
    [FLB_OUTPUT_SPLIT_RETRY_LATER] = "retry",
    [FLB_OUTPUT_SPLIT_INVALID]     = "invalid"
};

#define OUTCOMES  (sizeof(outcomes) / sizeof(outcomes[0]))

/* A newer library may have outcomes that these do not. */
static char *outcome_name(int outcome)
{
    return (size_t) outcome < OUTCOMES && outcomes[outcome] ? outcomes[outcome] : "error";
}

static struct cmt_counter *counter_create(struct flb_output_instance *ins,
                                          char *name, char *help)
{
    struct cmt_counter *counter = cmt_counter_create(ins->cmt, NAMESPACE, SUBSYSTEM, name,
                                                     help, 1, (char *[]) {"name"});

    if (counter) {
        cmt_counter_set(counter, cfl_time_now(), 0,
                        1, (char *[]) {(char *) flb_output_name(ins)});
    }

    return counter;
}

static void add(struct flb_split_metrics *m, struct cmt_counter *counter, size_t n)
{
    if (n > 0) {
        cmt_counter_add(counter, cfl_time_now(), n, 1, (char *[]) {m->name});
    }
}

static void add_requests(struct flb_split_metrics *m, char *outcome, size_t n)
{
    cmt_counter_add(m->requests, cfl_time_now(), n, 2, (char *[]) {m->name, outcome});
}

static void set_limit(struct flb_split_metrics *m, char *measure, size_t limit)
{
    cmt_gauge_set(m->limit, cfl_time_now(), limit, 2, (char *[]) {m->name, measure});
}

int flb_split_metrics_init(struct flb_split_metrics *m, struct flb_output_instance *ins)
{
    size_t i;
    struct cmt_histogram_buckets *buckets;
    struct flb_output_split_event no_limit = { .kind = FLB_OUTPUT_SPLIT_EVENT_LIMIT };

    m->requests = cmt_counter_create(ins->cmt, NAMESPACE, SUBSYSTEM, "requests_total",
                                     "Number of requests, by outcome.",
                                     2, (char *[]) {"name", "outcome"});
    m->splits = counter_create(ins, "splits_total",
                               "Number of cuts made in chunks.");
    m->oversized_records = counter_create(ins, "oversized_records_total",
                               "Number of records too large to be delivered.");
    m->truncated_records = counter_create(ins, "truncated_records_total",
                               "Number of records delivered with a string shortened.");
    m->resumed_records = counter_create(ins, "resumed_records_total",
                               "Number of settled records that a retry skipped.");
    m->resent_records = counter_create(ins, "resent_records_total",
                               "Number of records that may have been delivered twice.");
    m->wasted_bytes = counter_create(ins, "wasted_bytes_total",
                               "Number of bytes in requests that were not accepted.");
    m->limit = cmt_gauge_create(ins->cmt, NAMESPACE, SUBSYSTEM, "limit",
                                "The learned limit on a request, or 0 for none.",
                                2, (char *[]) {"name", "measure"});

    /* 4 KiB to 64 MiB */
    buckets = cmt_histogram_buckets_exponential_create(4096, 4, 8);
    if (!buckets) {
        return -1;
    }
    m->request_size = cmt_histogram_create(ins->cmt, NAMESPACE, SUBSYSTEM,
                                           "request_size_bytes",
                                           "Size of request bodies on the wire.",
                                           buckets, 1, (char *[]) {"name"});

    if (!m->requests || !m->splits || !m->oversized_records || !m->truncated_records ||
        !m->resumed_records || !m->resent_records || !m->wasted_bytes || !m->limit ||
        !m->request_size) {
        return -1;
    }
    m->name = (char *) flb_output_name(ins);

    /* Make every series now: alerts need a zero, and workers must not race to. */
    for (i = 0; i < OUTCOMES; i++) {
        add_requests(m, outcome_name(i), 0);
    }
    flb_split_metrics_event(m, &no_limit);

    return cmt_histogram_set_default(m->request_size, cfl_time_now(),
                                     (uint64_t [9]) {0}, 0, 0, 1, (char *[]) {m->name});
}

void flb_split_metrics_event(struct flb_split_metrics *m,
                             const struct flb_output_split_event *event)
{
    if (!m->name) {
        return;
    }

    switch (event->kind) {
    case FLB_OUTPUT_SPLIT_EVENT_REQUEST:
        add_requests(m, outcome_name(event->outcome), 1);
        cmt_histogram_observe(m->request_size, cfl_time_now(), event->size,
                              1, (char *[]) {m->name});
        if (event->outcome != FLB_OUTPUT_SPLIT_SENT) {
            add(m, m->wasted_bytes, event->size);
        }
        break;
    case FLB_OUTPUT_SPLIT_EVENT_OVERSIZED:
        add(m, m->oversized_records, 1);
        break;
    case FLB_OUTPUT_SPLIT_EVENT_LIMIT:
        set_limit(m, "body_size", event->size);
        set_limit(m, "raw_size", event->raw_size);
        set_limit(m, "records", event->records);
        break;
    }
}

void flb_split_metrics_flush(struct flb_split_metrics *m,
                             const struct flb_output_split_stats *stats)
{
    if (!m->name) {
        return;
    }

    add(m, m->splits, stats->splits);
    add(m, m->truncated_records, stats->records_truncated);
    add(m, m->resumed_records, stats->records_resumed);
    add(m, m->resent_records, stats->records_resent);
}

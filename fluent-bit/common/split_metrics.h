/* SPDX-License-Identifier: Apache-2.0 */

/* The fluentbit_output_split_* metrics of one instance, which owns them. */

#ifndef FLB_SPLIT_METRICS_H
#define FLB_SPLIT_METRICS_H

#include <fluent-bit/flb_output_plugin.h>
#include <flb_output_split.h>

/* While zeroed, it counts nothing. */
struct flb_split_metrics {
    char *name;
    struct cmt_counter *requests;
    struct cmt_counter *splits;
    struct cmt_counter *oversized_records;
    struct cmt_counter *truncated_records;
    struct cmt_counter *resumed_records;
    struct cmt_counter *resent_records;
    struct cmt_counter *wasted_bytes;
    struct cmt_gauge *limit;
    struct cmt_histogram *request_size;
};

int flb_split_metrics_init(struct flb_split_metrics *metrics,
                           struct flb_output_instance *ins);
void flb_split_metrics_event(struct flb_split_metrics *metrics,
                             const struct flb_output_split_event *event);
void flb_split_metrics_flush(struct flb_split_metrics *metrics,
                             const struct flb_output_split_stats *stats);

#endif

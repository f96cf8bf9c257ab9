/* SPDX-License-Identifier: Apache-2.0 */

/* Runs a stock plugin's flush once for each request of a chunk. */

#ifndef FLB_SPLIT_ATTEMPT_H
#define FLB_SPLIT_ATTEMPT_H

#include <fluent-bit/flb_output_plugin.h>

#include "flb_output_split_glue.h"
#include "split_output.h"

struct flb_split_attempt {
    struct flb_split *split;
    struct flb_split_flush *flush;
    struct flb_output_plugin *stock;
    int has_sent;
    int wants_lines;                            /* for influxdb, until it has them */
    size_t resent;
};

/* One call of the plugin's flush, and what the hooks have seen of it */
struct flb_split_call {
    struct flb_split_attempt *attempt;
    struct flb_event_chunk range;
    int is_encoded;                             /* the range is the body itself   */
    struct flb_output_split_body *body;
    struct flb_output_split_glue_seen seen;
    struct flb_output_split_glue_heard heard;   /* of the last reply              */
    size_t raw_size;                            /* of the last buffer compressed  */
};

/* Sends a chunk, and returns FLB_OK, FLB_RETRY or FLB_ERROR. */
int flb_split_attempt_run(struct flb_split *split, struct flb_output_plugin *stock,
                          struct flb_event_chunk *event_chunk,
                          struct flb_output_flush *out_flush);

/* The call whose plugin code is running now, if any */
struct flb_split_call *flb_split_call_current(void);

#endif

/* SPDX-License-Identifier: Apache-2.0 */

/* What an adopted output keeps for metrics and traces. */

#ifndef FLB_SPLIT_SIGNALS_H
#define FLB_SPLIT_SIGNALS_H

#include "split_output.h"

/* Sets split->signals. On failure it logs the cause and returns -1. */
int flb_split_signals_create(struct flb_split *split);
void flb_split_signals_destroy(struct flb_split_signals *signals);

/* The format that the output encodes this type of event in, or 0 if we cannot cut it */
int flb_split_signals_format(struct flb_split *split, int type);

/* Names the keys that do nothing for this type of event, the first time that it comes. */
void flb_split_signals_check_keys(struct flb_split *split, int type, int is_cut);

/*
 * Encodes a chunk of metrics or traces, and waits until no earlier chunk has one
 * of its series. Returns its flush, or NULL for a retry.
 */
struct flb_output_split_flush *flb_split_signals_begin(struct flb_split_flush *flush,
                                                       struct flb_output_plugin *stock);

/* Call it after flb_split_flush_end(). */
void flb_split_signals_end(struct flb_split *split, struct flb_output_flush *out_flush,
                           int result);

#endif

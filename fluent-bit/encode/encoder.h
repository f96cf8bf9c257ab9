/* SPDX-License-Identifier: Apache-2.0 */

/* How one adopted output encodes its bodies. */

#ifndef FLB_SPLIT_ENCODER_H
#define FLB_SPLIT_ENCODER_H

#include <fluent-bit/flb_output_plugin.h>

/* Entries for the plugin's config map, each followed by a comma */
#define FLB_SPLIT_ENCODER_CONFIG_MAP

struct flb_split_encoder;

/*
 * Called after the plugin's own cb_init, unless splitting is off. Sets 'encoder'
 * to NULL if the output keeps the host's encoders.
 */
int flb_split_encoder_create(struct flb_output_instance *ins,
                             struct flb_split_encoder **encoder);
void flb_split_encoder_destroy(struct flb_split_encoder *encoder);

/* The encoder of the output whose plugin code is running now, or NULL */
struct flb_split_encoder *flb_split_encoder_current(void);

#endif

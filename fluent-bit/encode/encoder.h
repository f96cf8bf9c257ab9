/* SPDX-License-Identifier: Apache-2.0 */

/* How one adopted output encodes its bodies. */

#ifndef FLB_SPLIT_ENCODER_H
#define FLB_SPLIT_ENCODER_H

#include <fluent-bit/flb_output_plugin.h>
#include <flb_output_split.h>

#define FLB_SPLIT_ENCODER_KEY  "split_fast_encoding"

/* Entries for the plugin's config map, each followed by a comma */
#define FLB_SPLIT_ENCODER_CONFIG_MAP                                            \
    { FLB_CONFIG_MAP_STR, FLB_SPLIT_ENCODER_KEY, NULL, 0, FLB_FALSE, 0,         \
      "Write the same JSON, and gzip it, for less CPU; off keeps Fluent Bit's " \
      "own encoders (default: on)" },

struct flb_split_encoder {
    struct flb_output_split_json_options json;  /* as the probe found the host */
    struct flb_output_split_gzip *gzip;
};

/* Reads the key. It logs a bad value, and returns -1. */
int flb_split_encoder_is_wanted(struct flb_output_instance *ins);

/*
 * Called after the plugin's own cb_init, unless splitting is off. Sets 'encoder'
 * to NULL if the output keeps the host's encoders.
 */
int flb_split_encoder_create(struct flb_output_instance *ins,
                             struct flb_split_encoder **encoder);
void flb_split_encoder_destroy(struct flb_split_encoder *encoder);

/* The probe for otlp.c, which a build has only if it adopts opentelemetry */
int flb_split_encoder_knows_otlp(void);

/*
 * For the engine, which unpacks all that an input appends or a filter returns
 * just to count it. While no output has an encoder, this is the host's count.
 */
int flb_split_count_records(const void *data, size_t size);

/*
 * The encoder of the output whose plugin code is running now, or NULL. No function
 * sees it change, as each stays on its own lane, so one call may serve a whole loop.
 */
__attribute__((const))
struct flb_split_encoder *flb_split_encoder_current(void);

#endif

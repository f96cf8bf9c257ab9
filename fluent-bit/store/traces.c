/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Lets a chunk of traces outlive a restart. flb_input_chunk_map() has no check
 * for one, so it counts no records in it, and the backlog input deletes it. We
 * have it checked in the place of a chunk of metrics.
 */

#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_mp.h>

__typeof__(flb_input_chunk_map) flb_split_input_chunk_map;
__typeof__(flb_mp_validate_metric_chunk) flb_split_validate_metric_chunk;

static __thread int mapping_traces;

int flb_split_validate_metric_chunk(const void *data, size_t bytes,
                                    int *contexts, size_t *processed_bytes)
{
    size_t remaining;

    if (!mapping_traces) {
        return flb_mp_validate_metric_chunk(data, bytes, contexts, processed_bytes);
    }

    *contexts = flb_mp_count_remaining(data, bytes, &remaining);
    *processed_bytes = bytes - remaining;

    return remaining == 0 ? 0 : -1;
}

struct flb_input_chunk *flb_split_input_chunk_map(struct flb_input_instance *in,
                                                  int event_type, void *chunk)
{
    struct flb_input_chunk *ic;

    if (event_type != FLB_INPUT_TRACES) {
        return flb_input_chunk_map(in, event_type, chunk);
    }

    mapping_traces = FLB_TRUE;
    ic = flb_input_chunk_map(in, FLB_INPUT_METRICS, chunk);
    mapping_traces = FLB_FALSE;

    if (ic) {
        ic->event_type = FLB_INPUT_TRACES;
    }

    return ic;
}

/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>

#include "attempt.h"
#include "split_lanes.h"
#include "tenant.h"
#include "../encode/spares.h"
#include "../signals/codec.h"
#include "../signals/signals.h"

static void call_plugin(struct flb_split_call *call, struct flb_output_split_request *request)
{
    struct flb_split_flush *flush = call->attempt->flush;
    struct flb_output_instance *ins = flush->split->ins;

    if (call->attempt->wants_lines) {
        call->attempt->wants_lines = FLB_FALSE;
        flb_split_codec_format_lines(flush, call->attempt->stock);
    }

    call->is_encoded = flb_output_split_glue_request_body(flush->machine, request,
                                                          &call->seen.entries);
    if (call->is_encoded < 0 || (call->is_encoded && request->size == 0)) {
        call->seen.result = call->is_encoded < 0 ? FLB_RETRY : FLB_OK;
        return;
    }

    call->range.data = (void *) request->data;
    call->range.size = request->size;
    call->range.total_events = request->body.records;
    if (call->is_encoded && call->range.type == FLB_EVENT_TYPE_LOGS) {
        call->range.type = FLB_EVENT_TYPE_METRICS;
    }
    flb_split_strings_begin();
    call->attempt->stock->cb_flush(&call->range, flush->out_flush, flush->task->i_ins,
                                   ins->context, ins->config);
    flb_split_strings_end();

    /* Only a lack of memory or of a connection keeps it from sending a ready body. */
    if (call->is_encoded && call->seen.requests == 0) {
        call->seen.result = FLB_RETRY;
    }
}

static int cb_request(void *context, struct flb_output_split_request *request)
{
    int outcome;
    struct flb_split_attempt *attempt = context;
    struct flb_split_flush *flush = attempt->flush;
    struct flb_split_lane *lane = flb_split_lane_current();
    struct flb_split_call call = {
        .attempt = attempt, .range = *flush->event_chunk, .body = &request->body
    };

    lane->data = &call;
    call_plugin(&call, request);
    lane->data = NULL;

    outcome = flb_output_split_glue_conclude(flush->machine, request, &call.seen,
                                             &attempt->resent);
    attempt->has_sent |= outcome == FLB_OUTPUT_SPLIT_SENT && call.seen.requests > 0;

    return outcome;
}

struct flb_split_call *flb_split_call_current(void)
{
    struct flb_split_lane *lane = flb_split_lane_current();

    return lane && lane->flush->request_cb == cb_request ? lane->data : NULL;
}

static int cb_partition(void *context, const char *record, size_t size,
                        const char **key, size_t *key_size)
{
    struct flb_split_attempt *attempt = context;

    return flb_split_tenant_get(attempt->split->data, record, size, key, key_size);
}

int flb_split_attempt_run(struct flb_split *split, struct flb_output_plugin *stock,
                          struct flb_event_chunk *event_chunk,
                          struct flb_output_flush *out_flush)
{
    int result;
    int is_logs = event_chunk->type == FLB_EVENT_TYPE_LOGS;
    struct flb_output_split_stats stats;
    struct flb_split_attempt attempt = { .split = split, .stock = stock };

    attempt.flush = flb_split_flush_begin(split, event_chunk, out_flush);
    if (!attempt.flush) {
        return FLB_RETRY;
    }
    if (split->data) {
        attempt.flush->options.partition_cb = cb_partition;
    }
    if (flb_split_tenant_retries_all(split->data)) {
        flb_output_split_glue_attempt_forgo_journal(attempt.flush->options.keeper);
    }

    if (is_logs) {
        attempt.wants_lines = flb_split_signals_format(split, FLB_EVENT_TYPE_LOGS) != 0;
        result = flb_split_lanes_send(attempt.flush, cb_request, &attempt, &stats);
    }
    else {
        result = flb_split_lanes_run(attempt.flush,
                                     flb_split_signals_begin(attempt.flush, stock),
                                     cb_request, &attempt, &stats);
    }

    stats.records_resent += attempt.resent;
    if (flb_split_tenant_retries_all(split->data)) {
        result = flb_output_split_glue_retry_all(result, &stats);
    }
    flb_split_flush_end(attempt.flush, result, &stats);
    if (!is_logs) {
        flb_split_signals_end(split, out_flush, result);
    }

    return result;
}

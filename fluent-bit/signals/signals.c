/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_kv.h>
#include <fluent-bit/flb_utils.h>

#include "flb_output_split_glue.h"
#include "split_lanes.h"
#include "codec.h"
#include "signals.h"

static const struct {
    const char *plugin;
    int type;
    int format;
    int has_order;
} formats[] = {
    { "opentelemetry", FLB_EVENT_TYPE_TRACES, FLB_OUTPUT_SPLIT_GLUE_OTLP_TRACES },
    { "opentelemetry", FLB_EVENT_TYPE_METRICS, FLB_OUTPUT_SPLIT_GLUE_OTLP_METRICS, FLB_TRUE },
    { "prometheus_remote_write", FLB_EVENT_TYPE_METRICS, FLB_OUTPUT_SPLIT_GLUE_REMOTE_WRITE,
      FLB_TRUE },
    { "influxdb", FLB_EVENT_TYPE_METRICS, FLB_OUTPUT_SPLIT_GLUE_LINES },
    { "influxdb", FLB_EVENT_TYPE_LOGS, FLB_OUTPUT_SPLIT_GLUE_LINES }
};

static const char *type_names[] = {
    [FLB_EVENT_TYPE_LOGS]     = "logs",
    [FLB_EVENT_TYPE_METRICS]  = "metrics",
    [FLB_EVENT_TYPE_TRACES]   = "traces",
    [FLB_EVENT_TYPE_PROFILES] = "profiles"
};

#define COUNT(array)  (sizeof(array) / sizeof(array[0]))
#define TYPES         COUNT(type_names)

struct flb_split_signals {
    struct {
        int format;
        int has_order;
        int has_come;
        struct flb_output_split_state *state;   /* each has limits of its own */
    } types[TYPES];
    struct flb_output_split_glue_queue *queue;
};

__typeof__(flb_output_task_flush) flb_split_output_task_flush;

static int has_order(struct flb_split *split, struct flb_task *task)
{
    size_t type = task->event_chunk->type;

    return split && split->signals && type < TYPES && split->signals->types[type].has_order;
}

static void cb_task_done(struct flb_split *split, struct flb_task *task)
{
    if (has_order(split, task)) {
        flb_output_split_glue_queue_leave(split->signals->queue,
                                          flb_input_chunk_get_name(task->ic));
    }
}

/* flb_engine_dispatch.c calls this, as only it knows the order: workers race. */
int flb_split_output_task_flush(struct flb_task *task, struct flb_output_instance *ins,
                                struct flb_config *config)
{
    int ret;
    struct flb_split *split = NULL;

    if (task->event_chunk->type == FLB_EVENT_TYPE_METRICS) {
        split = flb_split_get(ins);
    }
    if (!has_order(split, task)) {
        return flb_output_task_flush(task, ins, config);
    }

    flb_output_split_glue_queue_join(split->signals->queue,
                                     flb_input_chunk_get_name(task->ic));
    ret = flb_output_task_flush(task, ins, config);
    if (ret != 0) {
        cb_task_done(split, task);
    }

    return ret;
}

int flb_split_signals_create(struct flb_split *split)
{
    size_t i;
    int is_whole;
    struct flb_split_signals *signals = flb_calloc(1, sizeof(struct flb_split_signals));

    split->signals = signals;
    is_whole = signals && (signals->queue = flb_output_split_glue_queue_create());

    for (i = 0; is_whole && split->enabled && i < COUNT(formats); i++) {
        if (strcmp(formats[i].plugin, split->ins->p->name) != 0) {
            continue;
        }
        signals->types[formats[i].type].format = formats[i].format;
        signals->types[formats[i].type].has_order = formats[i].has_order;
        if (formats[i].type != FLB_EVENT_TYPE_LOGS) {
            signals->types[formats[i].type].state = flb_output_split_state_create();
            is_whole = signals->types[formats[i].type].state != NULL;
        }
    }
    if (!is_whole) {
        flb_plg_error(split->ins, "[split] out of memory");
        return -1;
    }
    split->cb_task_done = cb_task_done;

    return 0;
}

void flb_split_signals_destroy(struct flb_split_signals *signals)
{
    size_t type;

    if (!signals) {
        return;
    }

    for (type = 0; type < TYPES; type++) {
        flb_output_split_state_destroy(signals->types[type].state);
    }
    flb_output_split_glue_queue_destroy(signals->queue);
    flb_free(signals);
}

int flb_split_signals_format(struct flb_split *split, int type)
{
    return (size_t) type < TYPES ? split->signals->types[type].format : 0;
}

void flb_split_signals_check_keys(struct flb_split *split, int type, int is_cut)
{
    const char *wanted;
    struct mk_list *head;
    struct flb_kv *kv;

    if ((size_t) type >= TYPES || !type_names[type] ||
        __atomic_exchange_n(&split->signals->types[type].has_come, 1, __ATOMIC_RELAXED)) {
        return;
    }

    wanted = flb_output_get_property("split_on_payload_too_large", split->ins);
    if (wanted && flb_utils_bool(wanted) == FLB_FALSE) {
        return;
    }

    mk_list_foreach(head, &split->ins->properties) {
        kv = mk_list_entry(head, struct flb_kv, _head);
        if (flb_output_split_glue_key_is_in_vain(kv->key, kv->val, is_cut)) {
            flb_plg_warn(split->ins, "[split] %s does not apply to %s: %s",
                         kv->key, type_names[type],
                         is_cut ? "only log records are shortened"
                                : "this output sends them as it does without splitting");
        }
    }
}

struct flb_output_split_flush *flb_split_signals_begin(struct flb_split_flush *flush,
                                                       struct flb_output_plugin *stock)
{
    int ms;
    uint64_t start;
    int type = flush->event_chunk->type;
    struct flb_split *split = flush->split;
    struct flb_output_split_glue_wait wait = { .grace = split->ins->config->grace };

    /* The flush owns it from here on, in case it is abandoned while it waits. */
    flush->options.state = split->signals->types[type].state;
    flush->machine = flb_split_codec_encode(flush, stock,
                                            split->signals->types[type].format);

    while (flush->machine && has_order(split, flush->task) && !flb_split_is_stopping(split)) {
        ms = flb_output_split_glue_queue_turn(split->signals->queue, flush->options.chunk_id,
                                              flush->machine, &wait,
                                              split->ins->config->is_shutting_down);
        start = flb_split_nanoseconds(CLOCK_MONOTONIC);
        if (ms == 0 || flb_split_sleep(ms) != 0) {
            break;
        }
        wait.ns += flb_split_nanoseconds(CLOCK_MONOTONIC) - start;
    }

    return flush->machine;
}

void flb_split_signals_end(struct flb_split *split, struct flb_output_flush *out_flush,
                           int result)
{
    /* From v5.0, the engine takes our count of records only from a chunk of logs. */
    if (out_flush->processed_event_chunk) {
        out_flush->processed_event_chunk->type = FLB_EVENT_TYPE_LOGS;
    }

    /* The next chunk need not wait for the engine's thread to hear of this. */
    if (result != FLB_RETRY) {
        cb_task_done(split, out_flush->task);
    }
}

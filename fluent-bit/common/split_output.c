/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_kv.h>

#include "flb_output_split_glue.h"
#include "split_output.h"
#include "split_lanes.h"
#include "../store/store.h"

/* Guards the list of instances, and each one's list of flushes */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mk_list instances = { &instances, &instances };

static void cb_log(struct flb_output_instance *ins, int level, const char *line)
{
    if (ins == NULL) {
        flb_log_print(level, NULL, 0, "[split] %s", line);
    }
    else if (level == FLB_LOG_ERROR) {
        flb_plg_error(ins, "[split] %s", line);
    }
    else if (level == FLB_LOG_WARN) {
        flb_plg_warn(ins, "[split] %s", line);
    }
    else {
        flb_plg_info(ins, "[split] %s", line);
    }
}

static void cb_event(void *data, const struct flb_output_split_event *event)
{
    struct flb_split_flush *flush = data;

    flb_split_metrics_event(&flush->split->metrics, event);
}

static int cb_wait(void *data)
{
    struct flb_split_flush *flush = data;

    return !flush->split->ins->config->is_shutting_down &&
           flb_split_nap(FLB_OUTPUT_SPLIT_GLUE_AWAIT_LIMIT, &flush->slept_ms);
}

int flb_split_key_refuse(struct flb_output_instance *ins, const char *key,
                         const char *value, const char *takes)
{
    /* Not flb_plg_error(): an instance that has not been started has no log level. */
    flb_error("[output:%s:%s] [split] invalid value '%s' for %s: it takes %s",
              ins->p->name, flb_output_name(ins), value ? value : "", key, takes);

    return -1;
}

int flb_split_keys_read(struct flb_output_instance *ins,
                        struct flb_output_split_destination *destination)
{
    const char *takes;
    struct mk_list *head;
    struct flb_kv *kv;

    mk_list_foreach(head, &ins->properties) {
        kv = mk_list_entry(head, struct flb_kv, _head);
        takes = flb_output_split_destination_set(destination, kv->key, kv->val);
        if (takes != NULL) {
            return flb_split_key_refuse(ins, kv->key, kv->val, takes);
        }
    }

    return 0;
}

static int configure(struct flb_split *split)
{
    if (flb_split_keys_read(split->ins, split->destination) != 0) {
        return -1;
    }

    split->enabled = flb_output_split_destination_options(split->destination,
                                                          &split->options);
    split->options.signed_seconds = FLB_SPLIT_SIGNED_SECONDS;
    split->options.event_cb = cb_event;
    split->options.wait_cb = cb_wait;

    return 0;
}

struct flb_split *flb_split_create(struct flb_output_instance *ins,
                                   const char *destination)
{
    struct flb_split *split;

    flb_output_split_set_log_cb(cb_log);

    split = flb_calloc(1, sizeof(struct flb_split));
    if (!split) {
        flb_errno();
        return NULL;
    }
    split->ins = ins;
    mk_list_init(&split->flushes);

    pthread_mutex_lock(&lock);
    mk_list_add(&split->_head, &instances);
    pthread_mutex_unlock(&lock);

    split->destination = flb_output_split_destination_create(destination);
    if (!split->destination) {
        flb_plg_error(ins, "[split] no destination '%s' in the library's table",
                      destination);
        goto error;
    }

    if (configure(split) != 0) {
        goto error;
    }

    split->options.state = flb_output_split_state_create();
    if (!split->options.state ||
        (split->enabled && flb_split_metrics_init(&split->metrics, ins) != 0)) {
        flb_plg_error(ins, "[split] out of memory");
        goto error;
    }

    return split;

error:
    flb_split_destroy(split);
    return NULL;
}

void flb_split_destroy(struct flb_split *split)
{
    struct mk_list *tmp;
    struct mk_list *head;
    struct flb_split_flush *flush;

    if (!split) {
        return;
    }

    pthread_mutex_lock(&lock);
    mk_list_del(&split->_head);
    pthread_mutex_unlock(&lock);

    /* Flushes that were abandoned, or that ended after the engine had stopped */
    mk_list_foreach_safe(head, tmp, &split->flushes) {
        flush = mk_list_entry(head, struct flb_split_flush, _head);
        if (flush->is_final) {
            flb_split_store_finish(flush->task, split->ins);
        }
        flb_split_flush_destroy(flush);
    }

    flb_output_split_state_destroy(split->options.state);
    flb_output_split_destination_destroy(split->destination);
    flb_free(split);
}

static struct flb_split *find(struct flb_output_instance *ins, void *out_context)
{
    struct mk_list *head;
    struct flb_split *split;
    struct flb_split *found = NULL;

    /* Newest first: an instance that fails late in start-up never gets cb_exit. */
    pthread_mutex_lock(&lock);
    mk_list_foreach_r(head, &instances) {
        split = mk_list_entry(head, struct flb_split, _head);
        if (split->ins == ins || (out_context && split->context == out_context)) {
            found = split;
            break;
        }
    }
    pthread_mutex_unlock(&lock);

    return found;
}

struct flb_split *flb_split_get(struct flb_output_instance *ins)
{
    return find(ins, NULL);
}

struct flb_split *flb_split_get_by_context(void *out_context)
{
    return find(NULL, out_context);
}

int flb_split_is_stopping(struct flb_split *split)
{
    return split->ins->config->is_running == FLB_FALSE || split->is_draining;
}

int flb_split_drain(struct flb_output_instance *ins)
{
    struct mk_list *head;
    struct flb_split_flush *flush;
    struct flb_split *split = flb_split_get(ins);

    /* The engine waits for workers anyway, and would drop a chunk with no retries. */
    if (!split || split->is_draining || flb_output_is_threaded(ins) ||
        ins->retry_limit == FLB_OUT_RETRY_NONE) {
        return FLB_FALSE;
    }

    mk_list_foreach(head, &split->flushes) {
        flush = mk_list_entry(head, struct flb_split_flush, _head);
        split->is_draining |= flb_split_is_on_disk(flush->task->ic);
    }

    return split->is_draining;
}

/* Whether a chunk is Pub/Sub's, or an emitter's that may hold records from there */
static int is_from_pubsub(struct flb_task *task)
{
    struct mk_list *head;
    struct flb_input_instance *in;

    mk_list_foreach(head, &task->config->inputs) {
        in = mk_list_entry(head, struct flb_input_instance, _head);
        if (strcmp(in->p->name, "gcloud_pubsub") == 0 &&
            (in == task->i_ins || strcmp(task->i_ins->p->name, "emitter") == 0)) {
            return FLB_TRUE;
        }
    }

    return FLB_FALSE;
}

static void situate(struct flb_split_flush *flush)
{
    struct flb_output_instance *ins = flush->split->ins;
    struct flb_output_split_glue_situation situation = {
        .retry_limit            = ins->retry_limit,
        .max_worker_connections = ins->net_setup.max_worker_connections,
        .is_shutting_down       = ins->config->is_shutting_down,
        .is_on_disk             = flb_split_is_on_disk(flush->task->ic),
        .is_redeliverable       = is_from_pubsub(flush->task),
        .is_synchronous         = ins->flags & FLB_OUTPUT_SYNCHRONOUS
    };

    flb_output_split_glue_situate(&flush->options, &situation);
}

struct flb_split_flush *flb_split_flush_begin(struct flb_split *split,
                                              struct flb_event_chunk *event_chunk,
                                              struct flb_output_flush *out_flush)
{
    struct flb_split_flush *flush;

    flush = flb_calloc(1, sizeof(struct flb_split_flush));
    if (!flush) {
        flb_errno();
        return NULL;
    }
    flush->split = split;
    flush->task = out_flush->task;
    flush->chunk = ((struct flb_input_chunk *) flush->task->ic)->chunk;
    flush->event_chunk = event_chunk;
    flush->out_flush = out_flush;

    /* Task ids and pointers are reused: only the name tells chunks apart. */
    flush->options = split->options;
    flush->options.chunk_id = flb_input_chunk_get_name(flush->task->ic);
    flush->options.tag = event_chunk->tag;
    flush->options.event_ctx = flush;
    situate(flush);
    if (flb_split_store_attempt_begin(flush) != 0) {
        flb_free(flush);
        return NULL;
    }

    pthread_mutex_lock(&lock);
    mk_list_add(&flush->_head, &split->flushes);
    pthread_mutex_unlock(&lock);

    return flush;
}

/*
 * The engine counts the whole of a flush's event chunk under its result. Make
 * that just the records which the result is about.
 */
static int set_engine_count(struct flb_split_flush *flush, size_t records)
{
    struct flb_event_chunk *chunk = flush->event_chunk;
    struct flb_output_flush *out_flush = flush->out_flush;

    if (records == chunk->total_events) {
        return 0;
    }

    if (!out_flush->processed_event_chunk) {
        chunk = flb_event_chunk_create(chunk->type, records,
                                       chunk->tag, flb_sds_len(chunk->tag),
                                       chunk->data, chunk->size);
        if (!chunk) {
            return -1;
        }
        out_flush->processed_event_chunk = chunk;
    }
    out_flush->processed_event_chunk->total_events = records;

    return 0;
}

void flb_split_flush_end(struct flb_split_flush *flush, int result,
                         const struct flb_output_split_stats *stats)
{
    struct flb_output_split_glue_counts counts = flb_output_split_glue_account(result, stats);

    flush->stats = *stats;
    flush->is_final = result != FLB_RETRY;
    flb_split_metrics_flush(&flush->split->metrics, stats);

    if (set_engine_count(flush, counts.of_result) == 0) {
        flush->uncounted_sent = counts.sent;
        flush->uncounted_dropped = counts.dropped;
    }
}

struct flb_split_flush *flb_split_flush_find(struct flb_output_instance *ins,
                                             void *chunk)
{
    struct mk_list *head;
    struct flb_split *split;
    struct flb_split_flush *flush;
    struct flb_split_flush *found = NULL;

    split = flb_split_get(ins);
    if (!split) {
        return NULL;
    }

    pthread_mutex_lock(&lock);
    mk_list_foreach(head, &split->flushes) {
        flush = mk_list_entry(head, struct flb_split_flush, _head);
        if (flush->chunk == chunk) {
            found = flush;
            break;
        }
    }
    pthread_mutex_unlock(&lock);

    return found;
}

void flb_split_flush_destroy(struct flb_split_flush *flush)
{
    pthread_mutex_lock(&lock);
    mk_list_del(&flush->_head);
    pthread_mutex_unlock(&lock);

    flb_split_lanes_destroy(flush);
    flb_output_split_glue_attempt_destroy(flush->options.keeper);
    flb_free(flush);
}

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Fluent Bit's sources are compiled to call these functions in place of the
 * ones that they wrap; FluentBitPubSub.cmake has the list. Without a
 * gcloud_pubsub plugin they only pass the call on.
 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_filter.h>
#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_input_log.h>
#include <cfl/cfl_hash.h>
#include <chunkio/chunkio.h>

#include "pubsub_engine.h"
#include "pubsub_retry.h"
#include "pubsub_watch.h"
#include "split_output.h"

__typeof__(flb_filter_do) flb_pubsub_filter_do;
__typeof__(flb_routes_mask_clear_bit) flb_pubsub_routes_mask_clear_bit;
__typeof__(cio_chunk_close) flb_pubsub_chunk_close;
__typeof__(flb_task_create) flb_pubsub_task_create;
__typeof__(flb_task_running_count) flb_pubsub_task_running_count;
__typeof__(flb_input_log_append) flb_pubsub_emitter_append;

/* The inputs of the engine that runs on this thread */
static __thread struct flb_pubsub_watch *watches;

void flb_pubsub_watch_start(struct flb_pubsub_watch *watch)
{
    watch->next = watches;
    watches = watch;
}

void flb_pubsub_watch_stop(struct flb_pubsub_watch *watch)
{
    struct flb_pubsub_watch **link;

    for (link = &watches; *link; link = &(*link)->next) {
        if (*link == watch) {
            *link = watch->next;
            return;
        }
    }
}

bool flb_pubsub_is_watched(void)
{
    return watches != NULL;
}

void flb_pubsub_tell(enum flb_pubsub_event event, uint64_t place)
{
    struct flb_pubsub_watch *watch;

    for (watch = watches; watch; watch = watch->next) {
        flb_pubsub_observe(watch->subscriber, event, place);
    }
}

/* An emitter has a queue for each tag. No chunk's address is odd. */
static uint64_t queue_place(struct flb_input_instance *emitter,
                            const char *tag, size_t tag_len)
{
    return ((cfl_hash_64bits(tag, tag_len) + emitter->id) << 1) | 1;
}

/* What the filters leave is written to 'ic' */
void flb_pubsub_filter_do(struct flb_input_chunk *ic,
                          const void *data, size_t bytes,
                          void **out_data, size_t *out_bytes,
                          const char *tag, int tag_len,
                          struct flb_config *config)
{
    flb_filter_do(ic, data, bytes, out_data, out_bytes, tag, tag_len, config);

    if (*out_bytes > 0 && ic->in->routable) {
        flb_pubsub_tell(FLB_PUBSUB_EVENT_STORED, flb_pubsub_place(ic));
    }
}

/* An output's storage.total_limit_size can take a chunk from it while other outputs keep it. */
void flb_pubsub_routes_mask_clear_bit(flb_route_mask_element *mask, int output_id,
                                      struct flb_router *router)
{
    struct mk_list *input_head;
    struct mk_list *head;
    struct flb_input_instance *in;
    struct flb_input_chunk *ic;

    flb_routes_mask_clear_bit(mask, output_id, router);
    if (!watches) {
        return;
    }

    mk_list_foreach(input_head, &watches->config->inputs) {
        in = mk_list_entry(input_head, struct flb_input_instance, _head);
        mk_list_foreach(head, &in->chunks) {
            ic = mk_list_entry(head, struct flb_input_chunk, _head);
            if (ic->routes_mask == mask) {
                flb_pubsub_tell(FLB_PUBSUB_EVENT_WITHDRAWN, flb_pubsub_place(ic));
                return;
            }
        }
    }
}

void flb_pubsub_chunk_close(struct cio_chunk *chunk, int delete)
{
    struct flb_pubsub_watch *watch;

    for (watch = watches; watch; watch = watch->next) {
        if (flb_pubsub_observe(watch->subscriber, FLB_PUBSUB_EVENT_CLOSED,
                               (uintptr_t) chunk)) {
            /* Its messages come again, so a copy on disk would only repeat them */
            delete |= chunk->st == watch->stream;
            watch->wake(watch->data);
        }
    }
    flb_pubsub_retries_forget((uintptr_t) chunk);
    cio_chunk_close(chunk, delete);
}

struct flb_task *flb_pubsub_task_create(uint64_t ref_id,
                                        const char *buf, size_t size,
                                        struct flb_input_instance *i_ins,
                                        struct flb_input_chunk *ic,
                                        const char *tag_buf, int tag_len,
                                        struct flb_config *config, int *err)
{
    uint64_t place = flb_pubsub_place(ic);
    struct mk_list *head;
    struct flb_task *task;

    flb_pubsub_tell(FLB_PUBSUB_EVENT_ROUTING, place);
    task = flb_task_create(ref_id, buf, size, i_ins, ic, tag_buf, tag_len,
                           config, err);
    if (!task) {
        flb_pubsub_tell(FLB_PUBSUB_EVENT_KEPT, place);
        return NULL;
    }

    mk_list_foreach(head, &task->routes) {
        flb_pubsub_tell(FLB_PUBSUB_EVENT_ROUTED, place);
    }

    return task;
}

int flb_pubsub_task_result(struct flb_config *config, int task_id, int output_id, int result)
{
    struct flb_split_flush *flush;
    struct flb_pubsub_watch *watch;
    struct flb_task *task = config->task_map[task_id].task;

    /*
     * Only a flush that splits tells bad records from a bad setting, such as a wrong
     * path. A chunk that is evicted while it waits for a worker fails with no flush.
     */
    for (watch = watches; watch && result == FLB_ERROR; watch = watch->next) {
        flush = flb_split_flush_find(flb_output_get_instance(config, output_id),
                                     ((struct flb_input_chunk *) task->ic)->chunk);
        if (!(flush && flush->split->enabled) &&
            flb_pubsub_awaits(watch->subscriber, flb_pubsub_place(task->ic))) {
            result = FLB_RETRY;
        }
    }
    if (result != FLB_RETRY) {
        flb_pubsub_tell(FLB_PUBSUB_EVENT_CONCLUDED, flb_pubsub_place(task->ic));
    }

    return result;
}

bool flb_pubsub_watch_wants_retry(struct flb_task *task)
{
    struct flb_pubsub_watch *watch;

    for (watch = watches; watch; watch = watch->next) {
        if (flb_pubsub_wants_retry(watch->subscriber, flb_pubsub_place(task->ic))) {
            return true;
        }
    }

    return false;
}

/*
 * A shutdown asks this at each whole second of the clock. It ends once the
 * answer is zero or it has asked 'grace' times, which is up to a second early.
 */
int flb_pubsub_task_running_count(struct flb_config *config)
{
    int waiting = 0;
    int count = flb_task_running_count(config);
    struct flb_pubsub_watch *watch;

    for (watch = watches; watch; watch = watch->next) {
        if (config->grace >= 0 && config->grace_count >= config->grace &&
            flb_pubsub_needs_grace(watch->subscriber)) {
            config->grace = config->grace_count + 1;
        }
        if (count == 0) {
            waiting += flb_pubsub_delays_exit(watch->subscriber);
            watch->wake(watch->data);
        }
    }

    return count + waiting;
}

#ifdef FLB_PUBSUB_HAVE_EMITTER

/* Fluent Bit declares this in no header */
int in_emitter_add_record(const char *tag, int tag_len,
                          const char *buf_data, size_t buf_size,
                          struct flb_input_instance *in,
                          struct flb_input_instance *i_ins);
__typeof__(in_emitter_add_record) flb_pubsub_emitter_add_record;

/* A filter such as rewrite_tag gives a record to its emitter's queue */
int flb_pubsub_emitter_add_record(const char *tag, int tag_len,
                                  const char *buf_data, size_t buf_size,
                                  struct flb_input_instance *in,
                                  struct flb_input_instance *i_ins)
{
    int ret;
    size_t limit = in->mem_buf_limit;
    struct flb_pubsub_watch *watch;

    /*
     * An emitter near its limit turns records away, and only one that is past
     * it pauses the input. So it takes the rest of our append.
     */
    for (watch = watches; watch; watch = watch->next) {
        if (watch->appending) {
            in->mem_buf_limit = 0;
        }
    }
    ret = in_emitter_add_record(tag, tag_len, buf_data, buf_size, in, i_ins);
    if (watches) {
        in->mem_buf_limit = limit;
        flb_pubsub_tell(ret < 0 ? FLB_PUBSUB_EVENT_REFUSED : FLB_PUBSUB_EVENT_STORED,
                        queue_place(in, tag, tag_len));
    }

    return ret;
}

/* The emitter moves one of its queues into a chunk */
int flb_pubsub_emitter_append(struct flb_input_instance *ins,
                              const char *tag, size_t tag_len,
                              const void *buf, size_t buf_size)
{
    int ret;
    uint64_t place = queue_place(ins, tag, tag_len);

    flb_pubsub_tell(FLB_PUBSUB_EVENT_FORWARDING, place);
    ret = flb_input_log_append(ins, tag, tag_len, buf, buf_size);
    if (ret != 0) {
        flb_pubsub_tell(FLB_PUBSUB_EVENT_REFUSED, place);
    }
    flb_pubsub_tell(FLB_PUBSUB_EVENT_FORWARDED, place);

    return ret;
}

#endif

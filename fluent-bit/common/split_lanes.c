/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Fluent Bit's network calls suspend whichever flb_coro is current, and the
 * event loop resumes that one. So the flush starts a lane, gets control back
 * when the lane first waits, and starts the next. With nothing left to start it
 * yields, and a lane that ends wakes it by handing over its own caller.
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_scheduler.h>

#include <sys/timerfd.h>

#include "flb_output_split_glue.h"
#include "split_lanes.h"

/* Stack for our hooks, encoders and readers of replies, on top of the plugin's */
#define OWN_STACK_SIZE           (24 * 1024)

/* A chunk below this takes too little CPU for a system call to be worth measuring it. */
#define SMALL_CHUNK              (128 * 1024)

/* The lanes that a thread keeps between flushes. A new stack costs more than a small chunk. */
#define MAX_SPARES               32

/* This thread's lanes. The one that ran last is first. */
static __thread struct flb_split_lane *lanes;

static __thread struct flb_split_lane *spares[MAX_SPARES];
static __thread int spare_count;

/* Frees the spares of a thread that ends. */
static pthread_key_t spares_key;
static pthread_once_t spares_once = PTHREAD_ONCE_INIT;

static void link_first(struct flb_split_lane *lane)
{
    lane->next_of_thread = lanes;
    lanes = lane;
}

static struct flb_split_lane *unlink_by_thread(cothread_t thread)
{
    struct flb_split_lane *lane;
    struct flb_split_lane **link;

    for (link = &lanes; (lane = *link) != NULL; link = &lane->next_of_thread) {
        if (lane->coro->callee == thread) {
            *link = lane->next_of_thread;
            break;
        }
    }

    return lane;
}

struct flb_split_lane *flb_split_lane_current(void)
{
    struct flb_split_lane *lane = lanes;

    if (lane && lane->coro->callee != co_active()) {
        lane = unlink_by_thread(co_active());
        if (lane) {
            link_first(lane);
        }
    }

    return lane;
}

uint64_t flb_split_nanoseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

static void lane_main(void)
{
    int is_small;
    uint64_t start;
    uint64_t cpu;
    struct flb_coro *parent;
    struct flb_split_flush *flush;
    struct flb_split_lane *lane = flb_split_lane_current();

    while (FLB_TRUE) {
        flush = lane->flush;
        is_small = flush->event_chunk->size < SMALL_CHUNK;
        start = flb_split_nanoseconds(CLOCK_MONOTONIC);
        cpu = is_small ? 0 : flb_split_nanoseconds(CLOCK_THREAD_CPUTIME_ID);

        lane->outcome = flush->request_cb(flush->request_context, lane->request);

        cpu = is_small ? 0 : flb_split_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu;
        lane->request->near = flb_output_split_glue_is_near(
                                  flb_split_nanoseconds(CLOCK_MONOTONIC) - start, cpu);
        lane->is_done = FLB_TRUE;

        if (flush->is_waiting && !lane->is_abandoned) {
            parent = flush->out_flush->coro;
            parent->caller = lane->coro->caller;
            flb_coro_set(parent);
            co_switch(parent->callee);
        }
        else {
            flb_coro_yield(lane->coro, FLB_FALSE);
        }
    }
}

static void lane_destroy(struct flb_split_lane *lane)
{
    flb_coro_destroy(lane->coro);
    flb_free(lane);
}

static void spares_destroy(void *unused)
{
    while (spare_count > 0) {
        lane_destroy(spares[--spare_count]);
    }
}

static void spares_init(void)
{
    pthread_key_create(&spares_key, spares_destroy);
}

static void lane_retire(struct flb_split_lane *lane)
{
    pthread_once(&spares_once, spares_init);
    if (lane->request || spare_count == MAX_SPARES || pthread_setspecific(spares_key, spares)) {
        lane_destroy(lane);
        return;
    }
    spares[spare_count++] = lane;
}

static struct flb_split_lane *lane_create(struct flb_config *config)
{
    size_t size;
    struct flb_split_lane *lane = flb_calloc(1, sizeof(struct flb_split_lane));
    struct flb_coro *coro = flb_coro_create(NULL);

    if (lane && coro) {
        coro->callee = co_create(config->coro_stack_size + OWN_STACK_SIZE, lane_main, &size);
    }
    if (!lane || !coro || !coro->callee) {
        flb_errno();
        flb_free(coro);
        flb_free(lane);
        return NULL;
    }
#ifdef FLB_HAVE_VALGRIND
    coro->valgrind_stack_id = VALGRIND_STACK_REGISTER(coro->callee,
                                                      (char *) coro->callee + size);
#endif
    lane->coro = coro;

    return lane;
}

static struct flb_split_lane *lane_add(struct flb_split_flush *flush)
{
    struct flb_split_lane *lane;

    lane = spare_count > 0 ? spares[--spare_count] : lane_create(flush->split->ins->config);
    if (!lane) {
        return NULL;
    }

    lane->coro->data = flush->out_flush;
    lane->flush = flush;
    lane->next_of_flush = flush->lanes;
    flush->lanes = lane;
    link_first(lane);

    return lane;
}

/* Runs a request until it first waits. */
static void start(struct flb_split_flush *flush, struct flb_output_split_request *request)
{
    struct flb_split_lane *lane = flush->lanes;

    while (lane && lane->request) {
        lane = lane->next_of_flush;
    }
    if (!lane) {
        lane = lane_add(flush);
    }
    if (!lane) {
        flb_output_split_flush_answer(flush->machine, request, FLB_OUTPUT_SPLIT_RETRY);
        return;
    }

    lane->request = request;
    flb_coro_resume(lane->coro);
    flb_coro_set(flush->out_flush->coro);
}

/* Answers the requests that have ended, and returns how many have not. */
static int collect(struct flb_split_flush *flush)
{
    int running = 0;
    struct flb_split_lane *lane;

    for (lane = flush->lanes; lane; lane = lane->next_of_flush) {
        if (lane->is_done) {
            flb_output_split_flush_answer(flush->machine, lane->request, lane->outcome);
            lane->request = NULL;
            lane->is_done = FLB_FALSE;
        }
        running += lane->request != NULL;
    }

    return running;
}

int flb_split_lanes_run(struct flb_split_flush *flush,
                        struct flb_output_split_flush *machine,
                        flb_split_request_cb cb, void *context,
                        struct flb_output_split_stats *stats)
{
    int result;
    int running;
    struct flb_output_split_request *request;

    flush->machine = machine;
    flush->request_cb = cb;
    flush->request_context = context;

    while (FLB_TRUE) {
        running = collect(flush);
        if (!flb_split_is_stopping(flush->split) &&
            flb_output_split_flush_next(machine, &request) == FLB_OUTPUT_SPLIT_STEP_SEND) {
            start(flush, request);
        }
        else if (running > 0) {
            flush->is_waiting = FLB_TRUE;
            flb_coro_yield(flush->out_flush->coro, FLB_FALSE);
            flush->is_waiting = FLB_FALSE;
        }
        else {
            break;
        }
    }

    result = flb_output_split_flush_finish(machine, stats);
    if (!machine) {
        stats->records_pending = flush->event_chunk->total_events;
    }
    flb_split_lanes_destroy(flush);

    return result;
}

int flb_split_lanes_send(struct flb_split_flush *flush, flb_split_request_cb cb,
                         void *context, struct flb_output_split_stats *stats)
{
    struct flb_output_split_flush *machine;

    machine = flb_output_split_flush_create(flush->split->ins, flush->event_chunk->data,
                                            flush->event_chunk->size, &flush->options,
                                            context);

    return flb_split_lanes_run(flush, machine, cb, context, stats);
}

/* Lets the plugin meet a broken connection, so that it frees what it holds. */
static void unwind(struct flb_split_lane *lane)
{
    struct flb_connection *connection = lane->connection;

    lane->is_abandoned = FLB_TRUE;
    if (connection && connection->coroutine == lane->coro) {
        connection->net_error = ETIMEDOUT;
        shutdown(connection->fd, SHUT_RDWR);
        flb_coro_resume(lane->coro);
    }
    else if (lane->is_asleep) {
        flb_coro_resume(lane->coro);
    }
}

void flb_split_lanes_destroy(struct flb_split_flush *flush)
{
    struct flb_split_lane *lane;
    struct flb_coro *current = flb_coro_get();

    while ((lane = flush->lanes) != NULL) {
        flush->lanes = lane->next_of_flush;
        if (lane->request) {
            unwind(lane);
        }
        unlink_by_thread(lane->coro->callee);
        lane_retire(lane);
    }
    flb_coro_set(current);

    flb_output_split_flush_destroy(flush->machine);
    flush->machine = NULL;
}

static void wake(struct flb_config *config, void *coro)
{
    flb_coro_resume(coro);
}

int flb_split_sleep(int ms)
{
    struct flb_sched_timer *timer;
    struct flb_coro *coro = flb_coro_get();
    struct itimerspec when = { .it_value = { ms / 1000, ms % 1000 * 1000000L } };

    if (flb_sched_timer_cb_create(flb_sched_ctx_get(), FLB_SCHED_TIMER_CB_ONESHOT, ms,
                                  wake, coro, &timer) != 0) {
        return -1;
    }
    timerfd_settime(timer->timer_fd, 0, &when, NULL);
    flb_coro_yield(coro, FLB_FALSE);

    return 0;
}

int flb_split_nap(int awaited, uint32_t *slept_ms)
{
    int ms = flb_output_split_glue_nap(awaited, slept_ms);

    return ms > 0 && flb_split_sleep(ms) == 0;
}

/* A closed connection counts against the limit until the event loop has freed it. */
static int is_full(struct flb_upstream *u)
{
    struct flb_upstream_queue *queue = flb_upstream_queue_get(u);

    return u->base.net.max_worker_connections > 0 &&
           mk_list_is_empty(&queue->av_queue) == 0 &&
           mk_list_size(&queue->busy_queue) + mk_list_size(&queue->destroy_queue) >=
           u->base.net.max_worker_connections;
}

struct flb_connection *flb_split_conn_get(struct flb_upstream *u)
{
    int may_wait = FLB_TRUE;
    uint32_t slept_ms = 0;
    struct flb_split_lane *lane = flb_split_lane_current();

    /* A plugin that blocks may hold a lock that the other lanes need. */
    while (lane && may_wait && flb_stream_is_async(&u->base) && is_full(u) &&
           !flb_split_is_stopping(lane->flush->split)) {
        lane->is_asleep = FLB_TRUE;
        may_wait = flb_split_nap(FLB_OUTPUT_SPLIT_GLUE_AWAIT_CONNECTION, &slept_ms);
        lane->is_asleep = FLB_FALSE;
    }

    return lane && lane->is_abandoned ? NULL : flb_upstream_conn_get(u);
}

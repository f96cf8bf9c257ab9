/*
 * Flushes of one instance, interleaved on stacks as small as Fluent Bit's, with guard pages.
 *
 * Every callback at once switches back to the scheduler, which does the callback's work on its own
 * stack and then runs the other flush. So whatever is found on a coroutine's stack is the
 * library's, or libc's on its behalf.
 */

#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <valgrind/memcheck.h>

#include "plugin.h"

#define STACK_SIZE (24 * 1024)
#define PAINT      0xa5

/* Beneath a callback that makes a request: about 2 KiB. */
#define MAX_LIVE (2048 + 256)
/* At any time, with the 1.6 KiB of this test's logger. The hungriest plugin leaves 8 KiB. */
#define MAX_PEAK (5 * 1024 + 512)

enum call { FORMAT, SEND, FREE, PARTITION, EVENT, WAIT, LOG, RETURNED };

struct coroutine {
    struct plugin *plugin;
    ucontext_t context;
    unsigned char *stack;
    unsigned valgrind_id;

    const char *base; /* the frame that calls the library */
    size_t live[RETURNED];
    size_t calls[RETURNED];

    /* The call that it is suspended in, and the answer. */
    enum call call;
    const char *data;
    size_t size;
    struct flb_output_split_body *body;
    const char **key;
    size_t *key_size;
    char letter;
    int ret;
};

static ucontext_t scheduler;
static struct coroutine *running;

static int yield(void *ctx, enum call call, const char *frame)
{
    struct coroutine *co = ctx;
    size_t live = co->base - frame;

    CHECK(co == running);
    co->live[call] = live > co->live[call] ? live : co->live[call];
    co->calls[call]++;
    co->call = call;
    swapcontext(&co->context, &scheduler);
    return co->ret;
}

#define YIELD(ctx, call) yield(ctx, call, __builtin_frame_address(0))

static int cb_format(void *ctx, const char *data, size_t size, struct flb_output_split_body *body)
{
    running->data = data;
    running->size = size;
    running->body = body;
    return YIELD(ctx, FORMAT);
}

static int cb_send(void *ctx, struct flb_output_split_body *body)
{
    running->body = body;
    return YIELD(ctx, SEND);
}

static void cb_free(void *ctx, struct flb_output_split_body *body)
{
    running->body = body;
    YIELD(ctx, FREE);
}

static int cb_partition(void *ctx, const char *record, size_t size,
                        const char **key, size_t *key_size)
{
    running->data = record;
    running->size = size;
    running->key = key;
    running->key_size = key_size;
    return YIELD(ctx, PARTITION);
}

static void cb_event(void *ctx, const struct flb_output_split_event *event)
{
    (void) event;
    YIELD(ctx, EVENT);
}

static int cb_wait(void *ctx)
{
    return YIELD(ctx, WAIT);
}

static void cb_log(struct flb_output_instance *ins, int level, const char *line)
{
    (void) level;
    (void) line;
    YIELD(ins, LOG);
}

static void flush(void)
{
    struct coroutine *co = running;
    struct plugin *p = co->plugin;

    co->base = __builtin_frame_address(0);
    co->ret = flb_output_split_send((struct flb_output_instance *) co, p->chunk.bytes.data,
                                    p->chunk.bytes.size, &p->opts, cb_format, cb_send, cb_free,
                                    co, &p->stats);
    co->call = RETURNED;
}

/* Nothing can free what it holds, so valgrind.supp names this function. */
static void abandoned_flush(void)
{
    flush();
    abort();
}

static void start(struct coroutine *co, void (*entry)(void))
{
    co->call = FORMAT;
    getcontext(&co->context);
    co->context.uc_stack.ss_sp = co->stack;
    co->context.uc_stack.ss_size = STACK_SIZE;
    co->context.uc_link = &scheduler;
    VALGRIND_MAKE_MEM_DEFINED(co->stack, STACK_SIZE);
    makecontext(&co->context, entry, 0);
}

/* Runs it up to its next callback, and answers that. Returns 0 once it has returned. */
static int step(struct coroutine *co)
{
    if (co->call == RETURNED) {
        return 0;
    }
    running = co;
    swapcontext(&scheduler, &co->context);

    switch (co->call) {
    case FORMAT:
        co->ret = plugin_format(co->plugin, co->data, co->size, co->body);
        break;
    case SEND:
        co->ret = plugin_send(co->plugin, co->body);
        break;
    case FREE:
        plugin_free(co->plugin, co->body);
        break;
    case PARTITION:
        co->ret = plugin_partition(co->plugin, co->data, co->size, co->key, co->key_size);
        co->letter = **co->key;
        *co->key = &co->letter;
        break;
    case WAIT:
        co->ret = co->calls[WAIT] < 1000;
        break;
    default:
        break;
    }
    return 1;
}

static void interleave(struct coroutine *a, struct coroutine *b)
{
    int busy = 1;

    while (busy) {
        busy = step(a);
        busy |= step(b);
    }
}

static size_t mapping_size(void)
{
    return STACK_SIZE + 2 * getpagesize();
}

static struct coroutine *coroutine_create(struct plugin *p, struct flb_output_split_state *state,
                                          const char *chunk_id)
{
    struct coroutine *co = calloc(1, sizeof(*co));
    unsigned char *mapping = mmap(NULL, mapping_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                                  -1, 0);

    CHECK(mapping != MAP_FAILED);
    co->stack = mapping + getpagesize();
    CHECK_THAT(mprotect(co->stack, STACK_SIZE, PROT_READ | PROT_WRITE), ==, 0);
    memset(co->stack, PAINT, STACK_SIZE);
    co->valgrind_id = VALGRIND_STACK_REGISTER(co->stack, co->stack + STACK_SIZE);

    co->plugin = p;
    p->opts.state = state;
    p->opts.chunk_id = p->opts.tag = chunk_id;
    p->opts.event_cb = cb_event;
    p->opts.event_ctx = co;
    flb_output_split_set_log_cb(cb_log);
    start(co, flush);
    return co;
}

static void coroutine_destroy(struct coroutine *co)
{
    VALGRIND_STACK_DEREGISTER(co->valgrind_id);
    munmap(co->stack - getpagesize(), mapping_size());
    co->plugin->opts.state = NULL;
    plugin_destroy(co->plugin);
    free(co);
}

static void check_stack_use(const struct coroutine *co)
{
    size_t peak;
    const unsigned char *at = co->stack;

    VALGRIND_MAKE_MEM_DEFINED(co->stack, STACK_SIZE);
    while (*at == PAINT) {
        at++;
    }
    peak = co->base - (const char *) at;
    printf("bytes of stack beneath format_cb %zu, send_cb %zu, event_cb %zu, log_cb %zu; peak %zu\n",
           co->live[FORMAT], co->live[SEND], co->live[EVENT], co->live[LOG], peak);

    CHECK_THAT(co->live[SEND], >, 0);
    CHECK_THAT(co->live[FORMAT], <=, MAX_LIVE);
    CHECK_THAT(co->live[SEND], <=, MAX_LIVE);
    CHECK_THAT(peak, >, co->live[SEND]);
    /* Valgrind brings its own malloc. */
    CHECK_THAT(peak, <=, RUNNING_ON_VALGRIND ? STACK_SIZE / 2 : MAX_PEAK);
}

static struct plugin *limited(size_t records, size_t limit)
{
    struct plugin *p = plugin_create(records, 100);

    p->limit = limit;
    return p;
}

TEST(two_flushes_interleave_on_24_kib_stacks)
{
    struct flb_output_split_state *state = flb_output_split_state_create();
    struct coroutine *a = coroutine_create(limited(2000, 700), state, "a");
    struct coroutine *b = coroutine_create(limited(1500, 700), state, "b");

    interleave(a, b);
    CHECK(a->ret == FLB_OK && b->ret == FLB_OK);
    CHECK_DELIVERED(a->plugin, 0);
    CHECK_DELIVERED(b->plugin, 0);
    check_stack_use(a);
    check_stack_use(b);
    coroutine_destroy(a);
    coroutine_destroy(b);
    flb_output_split_state_destroy(state);
}

static int tenth_request_gets_503(struct plugin *p, struct flb_output_split_body *body)
{
    (void) body;
    return p->seen.requests == 9 ? FLB_OUTPUT_SPLIT_RETRY : AS_USUAL;
}

/* Groups, keys, deep nesting, an oversized record and a retry. One record is malformed. */
static struct plugin *everything_at_once(int truncate)
{
    size_t i;
    struct plugin *p = limited(0, 5000);

    chunk_start_group(&p->chunk, 1);
    for (i = 0; i < 1000; i++) {
        p->chunk.key = 'a' + i % 5;
        chunk_add(&p->chunk, 1, i == 500 ? 100000 : 100);
    }
    chunk_add_nested(&p->chunk, 30);
    chunk_add_nested(&p->chunk, 100000);
    chunk_end_group(&p->chunk);
    p->opts.partition_cb = cb_partition;
    p->opts.truncate_oversized_record = truncate;
    p->on_send = tenth_request_gets_503;
    return p;
}

TEST(the_deepest_paths_stay_within_the_stack_budget)
{
    struct flb_output_split_state *state = flb_output_split_state_create();
    struct coroutine *a = coroutine_create(everything_at_once(1), state, "a");
    struct coroutine *b = coroutine_create(everything_at_once(0), state, "b");

    interleave(a, b);
    CHECK(a->ret == FLB_RETRY && b->ret == FLB_RETRY);
    start(a, flush);
    start(b, flush);
    interleave(a, b);
    CHECK(a->ret == FLB_ERROR && b->ret == FLB_ERROR);
    CHECK_DELIVERED(a->plugin, 1);
    CHECK_DELIVERED(b->plugin, 2);
    CHECK(a->calls[LOG] > 0 && b->calls[LOG] > 0);
    check_stack_use(a);
    check_stack_use(b);
    coroutine_destroy(a);
    coroutine_destroy(b);
    flb_output_split_state_destroy(state);
}

TEST(a_flush_waits_while_another_finds_the_limit)
{
    struct flb_output_split_state *state = flb_output_split_state_create();
    struct coroutine *a = coroutine_create(limited(5000, 60000), state, "a");
    struct coroutine *b = coroutine_create(limited(5000, 60000), state, "b");

    a->plugin->opts.wait_cb = b->plugin->opts.wait_cb = cb_wait;
    interleave(a, b);
    CHECK_DELIVERED(a->plugin, 0);
    CHECK_DELIVERED(b->plugin, 0);
    CHECK(b->calls[WAIT] > 0 && b->calls[WAIT] < 1000);
    CHECK_THAT(b->plugin->seen.largest, <, 500000 / 2);
    coroutine_destroy(a);
    coroutine_destroy(b);
    flb_output_split_state_destroy(state);
}

/* As at shutdown. */
TEST(an_abandoned_flush_holds_up_neither_another_nor_destroying_the_state)
{
    struct flb_output_split_state *state = flb_output_split_state_create();
    struct coroutine *a = coroutine_create(limited(5000, 60000), state, "a");
    struct coroutine *b = coroutine_create(limited(5000, 60000), state, "b");

    a->plugin->opts.wait_cb = b->plugin->opts.wait_cb = cb_wait;
    start(a, abandoned_flush);
    while (a->calls[SEND] < 2) {
        CHECK(step(a));
    }
    while (step(b)) {
    }
    CHECK_THAT(b->ret, ==, FLB_OK);
    CHECK_DELIVERED(b->plugin, 0);
    coroutine_destroy(b);

    flb_output_split_state_destroy(state);
    plugin_free(a->plugin, a->body);
    coroutine_destroy(a);
}

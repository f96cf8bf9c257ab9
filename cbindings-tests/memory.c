/* Allocation failure. This program's malloc stands in for libc's, also for the library. */

#include <errno.h>

#include "plugin.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *pointer, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static struct {
    int watching;  /* the library is running, and none of its callbacks */
    size_t count;  /* of its allocations */
    size_t bytes;  /* in the largest of them */
    size_t first;  /* those from this one... */
    size_t end;    /* ...up to this one fail */
} heap;

static int fails(size_t size)
{
    if (!heap.watching) {
        return 0;
    }
    heap.bytes = size > heap.bytes ? size : heap.bytes;
    heap.count++;
    return heap.count > heap.first && heap.count <= heap.end;
}

void *malloc(size_t size)
{
    return fails(size) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(count * size) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *pointer, size_t size)
{
    return fails(size) ? NULL : __libc_realloc(pointer, size);
}

int posix_memalign(void **pointer, size_t alignment, size_t size)
{
    *pointer = fails(size) ? NULL : __libc_memalign(alignment, size);
    return *pointer ? 0 : ENOMEM;
}

static void fail_allocations(size_t first, size_t end)
{
    heap.count = heap.bytes = 0;
    heap.first = first;
    heap.end = end;
    heap.watching = 1;
}

static int unwatched_format(void *ctx, const char *data, size_t size,
                            struct flb_output_split_body *body)
{
    int ret;

    heap.watching = 0;
    ret = plugin_format(ctx, data, size, body);
    heap.watching = 1;
    return ret;
}

static int flush_failing(struct plugin *p, size_t first, size_t end)
{
    int ret;

    fail_allocations(first, end);
    ret = flb_output_split_send(NULL, p->chunk.bytes.data, p->chunk.bytes.size, &p->opts,
                                unwatched_format, plugin_send, plugin_free, p, &p->stats);
    heap.watching = 0;
    CHECK(!p->alive);
    return ret;
}

static int fourth_request_gets_503(struct plugin *p, struct flb_output_split_body *body)
{
    (void) body;
    return p->seen.requests - p->seen.refusals == 3 ? FLB_OUTPUT_SPLIT_RETRY : AS_USUAL;
}

/* Its flush partitions, splits, copies groups, truncates, logs, and saves its progress. */
static struct plugin *allocating_everywhere(void)
{
    size_t i;
    struct plugin *p = plugin_create(0, 0);

    chunk_start_group(&p->chunk, 1);
    for (i = 0; i < 40; i++) {
        p->chunk.key = 'a' + i % 2;
        chunk_add(&p->chunk, 1, i == 20 ? 70000 : 200);
    }
    chunk_end_group(&p->chunk);
    p->limit = 1500;
    p->opts.partition_cb = plugin_partition;
    p->opts.truncate_oversized_record = 1;
    p->opts.tag = "tag";
    p->on_send = fourth_request_gets_503;
    plugin_remember(p);
    return p;
}

/* Fails `span` allocations, from each in turn, in the first attempt or in the one that resumes. */
static void check_nothing_is_lost(size_t span, int resuming)
{
    int ret;
    int reached = 1;
    size_t first;
    size_t id;
    struct plugin *p;

    for (first = 0; reached; first++) {
        p = allocating_everywhere();
        if (resuming) {
            CHECK_THAT(plugin_flush(p), ==, FLB_RETRY);
        }
        ret = flush_failing(p, first, first + span);
        reached = heap.count > first;
        CHECK_THAT(ret, !=, FLB_ERROR);
        CHECK_THAT(p->stats.records_dropped + p->stats.records_failed, ==, 0);

        p->on_send = NULL;
        if (ret == FLB_RETRY) {
            CHECK_THAT(plugin_flush(p), ==, FLB_OK);
        }
        /* With no memory to note the progress in, there may be duplicates. */
        for (id = 0; id < p->chunk.records; id++) {
            CHECK_THAT(p->seen.times[id], >=, 1);
        }
        plugin_destroy(p);
    }
    CHECK_THAT(first, >, 5);
}

TEST(any_one_allocation_may_fail)
{
    check_nothing_is_lost(1, 0);
    check_nothing_is_lost(1, 1);
}

TEST(memory_may_run_out_at_any_allocation)
{
    check_nothing_is_lost(1000000, 0);
    check_nothing_is_lost(1000000, 1);
}

TEST(no_memory_is_a_retry)
{
    struct plugin *p = plugin_create(1000, 100);

    p->limit = 10000;
    CHECK_THAT(flush_failing(p, 0, 1000000), ==, FLB_RETRY);
    CHECK_THAT(p->stats.records_pending, ==, 1000);

    /* With memory for it, there is a line. */
    CHECK_THAT(flush_failing(p, 0, 1), ==, FLB_RETRY);
    CHECK(strstr(logged.text, "memory"));
    plugin_destroy(p);
}

TEST(without_memory_nothing_is_created_or_set)
{
    void *state;
    void *destination;
    const char *refusal;
    struct flb_output_split_destination *http = flb_output_split_destination_create("http");

    fail_allocations(0, 1000000);
    state = flb_output_split_state_create();
    destination = flb_output_split_destination_create("http");
    refusal = flb_output_split_destination_set(http, "split_too_large_reply", "400 too big");
    heap.watching = 0;

    CHECK(!state && !destination && refusal);
    flb_output_split_destination_destroy(http);
}

TEST(no_allocation_is_more_than_a_few_bytes_a_record)
{
    struct plugin *p = plugin_create(10000, 500);

    p->limit = 1000000;
    CHECK_THAT(flush_failing(p, 0, 0), ==, FLB_OK);
    CHECK_DELIVERED(p, 0);
    CHECK_THAT(heap.bytes, <=, 16 * 10000);
    plugin_destroy(p);
}

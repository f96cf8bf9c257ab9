/*
 * A malloc that aligns to only 8 bytes, as Fluent Bit's jemalloc does for small sizes. This
 * program's stands in for libc's, also for the library.
 */

#include <stdint.h>

#include "plugin.h"

#define SHIFT  8

void *__libc_malloc(size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static int shifting;
static size_t shifted;

static size_t shift_of(void *block)
{
    return (uintptr_t) block % (2 * SHIFT);
}

void *malloc(size_t size)
{
    char *block = __libc_malloc(size + SHIFT);

    shifted += shifting;
    return block && shifting ? block + SHIFT : block;
}

void *realloc(void *block, size_t size)
{
    size_t shift = shift_of(block);
    char *moved = __libc_realloc(block ? (char *) block - shift : NULL, size + shift);

    return moved ? moved + shift : NULL;
}

void free(void *block)
{
    __libc_free(block ? (char *) block - shift_of(block) : NULL);
}

/* Keys are counted in a hash table, which is read with aligned vector instructions. */
TEST(a_flush_asks_for_the_alignment_that_it_needs)
{
    int result;
    size_t i;
    struct plugin *p = plugin_create(0, 0);

    for (i = 0; i < 100; i++) {
        p->chunk.key = 'a' + i % 20;
        chunk_add(&p->chunk, 1, 100);
    }
    p->opts.partition_cb = plugin_partition;

    shifting = 1;
    result = plugin_flush(p);
    shifting = 0;

    CHECK_THAT(result, ==, FLB_OK);
    CHECK_THAT(shifted, >, 0);
    CHECK_DELIVERED(p, 0);
    plugin_destroy(p);
}

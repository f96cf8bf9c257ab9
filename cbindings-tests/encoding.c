/* The JSON and gzip encoders. This program's malloc stands in for libc's, and can fail. */

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <valgrind/memcheck.h>

#include "plugin.h"

#define BYTES(text) text, sizeof(text) - 1
#define RECORD      "\x92\x92\xd7\0\x65\x53\xf1\0\x07\x5b\xcd\x15\x80\x81\xa3log\xa2\xc3\xa9"
#define PAINT       0xa5

void *__libc_malloc(size_t size);
void *__libc_realloc(void *pointer, size_t size);

/* If not negative, this many allocations succeed and the rest fail. */
static int allowed = -1;

static int fails(void)
{
    return allowed == 0 || (allowed -= allowed > 0, 0);
}

void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

void *realloc(void *pointer, size_t size)
{
    return fails() ? NULL : __libc_realloc(pointer, size);
}

static void check_text(struct flb_output_split_buffer *buffer, const char *expected)
{
    CHECK_THAT(buffer->size, ==, strlen(expected));
    CHECK_THAT(strcmp(buffer->data, expected), ==, 0);
    buffer->size = 0;
}

TEST(json_is_appended)
{
    struct flb_output_split_buffer buffer = {0};

    CHECK_THAT(flb_output_split_json_value(BYTES("\x92\x01\xa2\xc3\xa9"), NULL, &buffer), ==, 0);
    CHECK_THAT(flb_output_split_json_records(BYTES(RECORD), NULL, &buffer), ==, 0);
    check_text(&buffer, "[1,\"\\u00e9\"][{\"log\":\"\\u00e9\"}]");
    free(buffer.data);
}

TEST(each_option_counts)
{
    struct flb_output_split_buffer buffer = {0};
    struct flb_output_split_json_options opts;

    flb_output_split_json_options_init(&opts);
    flb_output_split_json_value(BYTES("\x92\xca\x7f\xc0\0\0\xb0" "fifteen letters\x7f"), &opts, &buffer);
    check_text(&buffer, "[nan,\"fifteen letters\x7f\"]");

    opts.nan_to_null = opts.signed_seconds = 1;
    opts.escape_unicode = opts.simd = 0;
    flb_output_split_json_value(BYTES("\x92\xca\x7f\xc0\0\0\xb0" "fifteen letters\x7f"), &opts, &buffer);
    check_text(&buffer, "[null,\"fifteen letters\\u007f\"]");

    opts.format = 3;
    opts.date_format = 1;
    opts.date_key = "atom";
    opts.date_key_size = 2;
    flb_output_split_json_records(BYTES("\x92\xce\x90\0\0\0\x80" RECORD), &opts, &buffer);
    check_text(&buffer, "{\"at\":\"2023-11-14T22:13:20.123456Z\",\"log\":\"\xc3\xa9\"}\n");
    free(buffer.data);
}

TEST(bad_arguments_are_errors_that_append_nothing)
{
    size_t i;
    struct flb_output_split_buffer buffer = {0};
    struct flb_output_split_buffer wrong = {1, NULL, 1};
    struct flb_output_split_json_options opts[4];

    for (i = 0; i < COUNT(opts); i++) {
        flb_output_split_json_options_init(&opts[i]);
    }
    opts[0].format = 0;
    opts[1].format = 4;
    opts[2].date_format = -1;
    opts[3].date_key_size = 1;
    {
        int results[] = {
            flb_output_split_json_records(BYTES(RECORD), &opts[0], &buffer),
            flb_output_split_json_records(BYTES(RECORD), &opts[1], &buffer),
            flb_output_split_json_records(BYTES(RECORD), &opts[2], &buffer),
            flb_output_split_json_records(BYTES(RECORD), &opts[3], &buffer),
            flb_output_split_json_records(NULL, 1, NULL, &buffer),
            flb_output_split_json_value(BYTES("\x92\x01"), NULL, &buffer),
            flb_output_split_json_value(NULL, 0, NULL, &buffer),
            flb_output_split_json_value(BYTES("\x01"), NULL, NULL),
            flb_output_split_json_value(BYTES("\x01"), NULL, &wrong),
            flb_output_split_gzip_compress(NULL, BYTES("text"), &buffer),
        };
        for (i = 0; i < COUNT(results); i++) {
            CHECK_THAT(results[i], ==, FLB_OUTPUT_SPLIT_ERROR);
        }
    }
    CHECK_THAT(buffer.size, ==, 0);
    flb_output_split_json_options_init(NULL);
    flb_output_split_gzip_destroy(NULL);
    free(buffer.data);
}

/* A record that takes every path which allocates or uses much stack, and its body in gzip */
static struct {
    msgpack_sbuffer chunk;
    struct flb_output_split_buffer json;
    struct flb_output_split_buffer body;
    int result;
} demanding;

static void demanding_init(void)
{
    int i;
    char key;
    static const char controls[2000];
    msgpack_packer packer;

    memset(&demanding, 0, sizeof(demanding));
    msgpack_packer_init(&packer, &demanding.chunk, msgpack_sbuffer_write);
    msgpack_sbuffer_write(&demanding.chunk, BYTES("\x92\x92\x01\x81\xa1m\x01"));
    msgpack_pack_map(&packer, 101);
    for (i = 0; i < 100; i++) {
        key = (char) (i % 90);
        msgpack_pack_str_with_body(&packer, &key, 1);
        msgpack_pack_double(&packer, i * 1e-300);
    }
    msgpack_pack_str_with_body(&packer, controls, sizeof(controls));
    for (i = 0; i < 61; i++) {
        msgpack_pack_array(&packer, 1);
    }
    msgpack_pack_nil(&packer);
}

static void demanding_encode(void)
{
    struct flb_output_split_gzip *gzip = flb_output_split_gzip_create();

    demanding.result = !gzip ? FLB_OUTPUT_SPLIT_RETRY
                             : flb_output_split_json_records(demanding.chunk.data, demanding.chunk.size,
                                                             NULL, &demanding.json);
    if (demanding.result == 0) {
        demanding.result = flb_output_split_gzip_compress(gzip, demanding.json.data,
                                                          demanding.json.size, &demanding.body);
    }
    flb_output_split_gzip_destroy(gzip);
}

static void demanding_check_and_free(void)
{
    const unsigned char *end;

    if (demanding.result == 0) {
        end = (unsigned char *) demanding.body.data + demanding.body.size;
        CHECK_THAT(demanding.json.size, >, 12000);
        CHECK_THAT(memcmp(demanding.body.data, "\x1f\x8b", 2), ==, 0);
        CHECK_THAT(end[-4] + 256 * end[-3], ==, demanding.json.size);
    }
    else {
        CHECK_THAT(demanding.result, ==, FLB_OUTPUT_SPLIT_RETRY);
        CHECK_THAT(demanding.body.size, ==, 0);
    }
    free(demanding.chunk.data);
    free(demanding.json.data);
    free(demanding.body.data);
}

TEST(each_allocation_may_fail)
{
    int count = 0;

    do {
        demanding_init();
        allowed = count++;
        demanding_encode();
        allowed = -1;
        demanding_check_and_free();
    } while (demanding.result != 0);
    CHECK_THAT(count, >, 8);
}

TEST(little_stack_is_used)
{
    static size_t untouched;
    static unsigned char stack[24 * 1024];
    static ucontext_t caller;
    static ucontext_t coroutine;
    static unsigned id;

    id = VALGRIND_STACK_REGISTER(stack, stack + sizeof(stack));
    demanding_init();
    memset(stack, PAINT, sizeof(stack));
    getcontext(&coroutine);
    coroutine.uc_stack.ss_sp = stack;
    coroutine.uc_stack.ss_size = sizeof(stack);
    coroutine.uc_link = &caller;
    makecontext(&coroutine, demanding_encode, 0);
    swapcontext(&caller, &coroutine);
    VALGRIND_STACK_DEREGISTER(id);
    (void) VALGRIND_MAKE_MEM_DEFINED(stack, sizeof(stack));

    while (stack[untouched] == PAINT) {
        untouched++;
    }
    CHECK_THAT(demanding.result, ==, 0);
    CHECK_THAT(sizeof(stack) - untouched, <=, 5 * 1024);
    demanding_check_and_free();
}

/* Programs have these compiled in. */
TEST(layout)
{
    CHECK_THAT(sizeof(struct flb_output_split_json_options), ==, 72);
    CHECK_THAT(offsetof(struct flb_output_split_json_options, date_key), ==, 24);
    CHECK_THAT(sizeof(struct flb_output_split_buffer), ==, sizeof(msgpack_sbuffer));
    CHECK_THAT(offsetof(struct flb_output_split_buffer, data), ==, offsetof(msgpack_sbuffer, data));
    CHECK_THAT(offsetof(struct flb_output_split_buffer, alloc), ==, offsetof(msgpack_sbuffer, alloc));
}

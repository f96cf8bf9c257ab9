/*
 * The ABI of libflb_output_split.so.0 on 64-bit targets. Programs have these numbers compiled in,
 * so to change one is to raise ABI_VERSION in build.rs. A new field only shortens `reserved`.
 */

#include "plugin.h"

#define SIZE(type, size) CHECK_THAT(sizeof(struct flb_output_split_##type), ==, size)

#define FIELD(type, name, offset, size)                                               \
    CHECK_THAT(offsetof(struct flb_output_split_##type, name), ==, offset);           \
    CHECK_THAT(sizeof(((struct flb_output_split_##type *) NULL)->name), ==, size)

TEST(event)
{
    SIZE(event, 64);
    FIELD(event, kind, 0, 4);
    FIELD(event, outcome, 4, 4);
    FIELD(event, data, 8, 8);
    FIELD(event, size, 16, 8);
    FIELD(event, raw_size, 24, 8);
    FIELD(event, records, 32, 8);
    FIELD(event, reserved, 40, 24);
}

TEST(options)
{
    SIZE(options, 176);
    FIELD(options, state, 0, 8);
    FIELD(options, chunk_id, 8, 8);
    FIELD(options, tag, 16, 8);
    FIELD(options, max_depth, 24, 4);
    FIELD(options, drop_oversized_record, 28, 4);
    FIELD(options, truncate_oversized_record, 32, 4);
    FIELD(options, signed_seconds, 36, 4);
    FIELD(options, max_body_size, 40, 8);
    FIELD(options, max_raw_size, 48, 8);
    FIELD(options, max_records, 56, 8);
    FIELD(options, cut_body_size, 64, 8);
    FIELD(options, cut_raw_size, 72, 8);
    FIELD(options, cut_records, 80, 8);
    FIELD(options, partition_cb, 88, 8);
    FIELD(options, event_cb, 96, 8);
    FIELD(options, wait_cb, 104, 8);
    FIELD(options, event_ctx, 112, 8);
    FIELD(options, max_in_flight, 120, 8);
    FIELD(options, max_attempts, 128, 8);
    FIELD(options, flags, 136, 8);
    FIELD(options, keeper, 144, 8);
    FIELD(options, reserved, 152, 24);
}

TEST(reply)
{
    SIZE(reply, 64);
    FIELD(reply, status, 0, 4);
    FIELD(reply, grpc_status, 4, 4);
    FIELD(reply, text, 8, 8);
    FIELD(reply, text_size, 16, 8);
    FIELD(reply, reset, 24, 4);
    FIELD(reply, flags, 32, 8);
    FIELD(reply, retry_after, 40, 8);
    FIELD(reply, retry_after_size, 48, 8);
    FIELD(reply, reserved, 56, 8);
}

TEST(body)
{
    SIZE(body, 112);
    FIELD(body, data, 0, 8);
    FIELD(body, size, 8, 8);
    FIELD(body, raw_size, 16, 8);
    FIELD(body, records, 24, 8);
    FIELD(body, rejected, 32, 8);
    FIELD(body, limit, 40, 8);
    FIELD(body, max_size, 48, 8);
    FIELD(body, max_raw_size, 56, 8);
    FIELD(body, key, 64, 8);
    FIELD(body, key_size, 72, 8);
    FIELD(body, verdict, 80, 8);
    FIELD(body, reserved, 88, 24);
}

TEST(request)
{
    SIZE(request, 168);
    FIELD(request, data, 0, 8);
    FIELD(request, size, 8, 8);
    FIELD(request, body, 16, 112);
    FIELD(request, inquiry, 128, 4);
    FIELD(request, near, 132, 4);
    FIELD(request, reserved, 136, 32);
}

TEST(stats)
{
    SIZE(stats, 128);
    FIELD(stats, requests, 0, 8);
    FIELD(stats, records_sent, 8, 8);
    FIELD(stats, records_dropped, 16, 8);
    FIELD(stats, records_failed, 24, 8);
    FIELD(stats, records_pending, 32, 8);
    FIELD(stats, records_resumed, 40, 8);
    FIELD(stats, records_truncated, 48, 8);
    FIELD(stats, records_resent, 56, 8);
    FIELD(stats, splits, 64, 8);
    FIELD(stats, resumed, 72, 4);
    FIELD(stats, progressed, 76, 4);
    FIELD(stats, waived, 80, 8);
    FIELD(stats, retry_after, 88, 8);
    FIELD(stats, reserved, 96, 32);
}

TEST(constants)
{
    CHECK_THAT(FLB_OUTPUT_SPLIT_EVENT_REQUEST, ==, 0);
    CHECK_THAT(FLB_OUTPUT_SPLIT_EVENT_OVERSIZED, ==, 1);
    CHECK_THAT(FLB_OUTPUT_SPLIT_EVENT_LIMIT, ==, 2);
    CHECK_THAT(FLB_OUTPUT_SPLIT_SENT, ==, 0);
    CHECK_THAT(FLB_OUTPUT_SPLIT_TOO_LARGE, ==, 1);
    CHECK_THAT(FLB_OUTPUT_SPLIT_RETRY, ==, 2);
    CHECK_THAT(FLB_OUTPUT_SPLIT_ERROR, ==, 3);
    CHECK_THAT(FLB_OUTPUT_SPLIT_WITHHELD, ==, 4);
    CHECK_THAT(FLB_OUTPUT_SPLIT_TRY_SMALLER, ==, 5);
    CHECK_THAT(FLB_OUTPUT_SPLIT_RETRY_LATER, ==, 6);
    CHECK_THAT(FLB_OUTPUT_SPLIT_INVALID, ==, 7);
    CHECK_THAT(FLB_OUTPUT_SPLIT_UNKNOWN, ==, -1);
    CHECK_THAT(FLB_OUTPUT_SPLIT_FLUSH_ERROR, ==, 0);
    CHECK_THAT(FLB_OUTPUT_SPLIT_FLUSH_OK, ==, 1);
    CHECK_THAT(FLB_OUTPUT_SPLIT_FLUSH_RETRY, ==, 2);
}

/* How many bytes from the start of the buffer are no longer 0xa5. */
static size_t written(const void *buffer, size_t size)
{
    while (size > 0 && ((const unsigned char *) buffer)[size - 1] == 0xa5) {
        size--;
    }
    return size;
}

TEST(the_library_writes_structs_of_the_headers_size)
{
    struct flb_output_split_options opts[2];
    struct flb_output_split_stats stats[2];

    memset(opts, 0xa5, sizeof(opts));
    memset(stats, 0xa5, sizeof(stats));
    flb_output_split_options_init(opts);
    flb_output_split_send(NULL, NULL, 0, opts, plugin_format, plugin_send, NULL, NULL, stats);
    CHECK_THAT(written(opts, sizeof(opts)), ==, sizeof(opts[0]));
    CHECK_THAT(written(stats, sizeof(stats)), ==, sizeof(stats[0]));
}

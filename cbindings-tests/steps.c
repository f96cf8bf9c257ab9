/* The flush step by step, verdicts for each record, and the version. */

#include "plugin.h"

#define MAX_OUT 64

static struct flb_output_split_flush *start(struct plugin *plugin)
{
    return flb_output_split_flush_create(NULL, plugin->chunk.bytes.data, plugin->chunk.bytes.size,
                                         &plugin->opts, plugin);
}

/* Asks for requests until the flush has no more for now. */
static size_t take(struct flb_output_split_flush *flush, struct flb_output_split_request **out)
{
    size_t count = 0;

    while (flb_output_split_flush_next(flush, &out[count]) == FLB_OUTPUT_SPLIT_STEP_SEND) {
        out[count]->body.size = out[count]->size;
        CHECK_THAT(++count, <=, MAX_OUT);
    }
    return count;
}

static void store(struct plugin *plugin, struct flb_output_split_request *request)
{
    size_t count;
    struct record *records = chunk_read(request->data, request->size, &count);

    CHECK_THAT(count, ==, request->body.records);
    while (count-- > 0) {
        plugin->seen.times[records[count].id]++;
    }
    free(records);
}

TEST(requests_go_side_by_side_and_are_answered_in_any_order)
{
    size_t count;
    size_t most = 0;
    struct flb_output_split_flush *flush;
    struct flb_output_split_request *out[MAX_OUT + 1];
    struct plugin *plugin = plugin_create(0, 0);

    chunk_start_group(&plugin->chunk, 1);
    chunk_add(&plugin->chunk, 2000, 100);
    chunk_end_group(&plugin->chunk);
    plugin_remember(plugin);
    plugin->opts.max_records = 10;

    flush = start(plugin);
    while ((count = take(flush, out)) > 0) {
        CHECK_THAT(flb_output_split_flush_next(flush, &out[count]), ==, FLB_OUTPUT_SPLIT_STEP_WAIT);
        most = count > most ? count : most;
        while (count-- > 0) {
            store(plugin, out[count]);
            flb_output_split_flush_answer(flush, out[count], FLB_OUTPUT_SPLIT_SENT);
        }
    }

    CHECK_THAT(flb_output_split_flush_finish(flush, &plugin->stats), ==, FLB_OK);
    CHECK_THAT(plugin->stats.records_sent, ==, 2000);
    CHECK_THAT(plugin_stored(plugin, 0, 2000), ==, 2000);
    CHECK_THAT(most, ==, MAX_OUT);
    flb_output_split_flush_destroy(flush);
    plugin_destroy(plugin);
}

TEST(an_unanswered_request_stays_pending_and_is_freed_with_its_flush)
{
    int finishes;
    struct flb_output_split_flush *flush;
    struct flb_output_split_request *out[MAX_OUT + 1];

    for (finishes = 0; finishes < 2; finishes++) {
        struct plugin *plugin = plugin_create(100, 100);

        plugin_remember(plugin);
        plugin->opts.max_records = 10;
        flush = start(plugin);
        CHECK_THAT(take(flush, out), ==, 1);
        flb_output_split_flush_answer(flush, out[0], FLB_OUTPUT_SPLIT_SENT);
        CHECK_THAT(take(flush, out), ==, 4);
        if (finishes) {
            CHECK_THAT(flb_output_split_flush_finish(flush, &plugin->stats), ==, FLB_RETRY);
            CHECK_THAT(plugin->stats.records_pending, ==, 90);
        }
        flb_output_split_flush_destroy(flush);

        CHECK_THAT(plugin_flush(plugin), ==, FLB_OK);
        CHECK_THAT(plugin->stats.records_resumed, ==, finishes ? 10 : 0);
        plugin_destroy(plugin);
    }
}

TEST(each_record_can_have_its_own_verdict)
{
    struct flb_output_split_flush *flush;
    struct flb_output_split_body *body;
    struct flb_output_split_request *out[MAX_OUT + 1];
    struct plugin *plugin = plugin_create(10, 100);

    plugin_remember(plugin);
    flush = start(plugin);
    take(flush, out);
    body = &out[0]->body;
    CHECK_THAT(flb_output_split_body_except(body, 1, 2, FLB_OUTPUT_SPLIT_RETRY_LATER), ==, 0);
    CHECK_THAT(flb_output_split_body_except(body, 4, 1, FLB_OUTPUT_SPLIT_ERROR), ==, 0);
    CHECK_THAT(flb_output_split_body_except(body, 0, 1, FLB_OUTPUT_SPLIT_ERROR), ==, -1);
    CHECK_THAT(flb_output_split_body_except(body, 9, 2, FLB_OUTPUT_SPLIT_ERROR), ==, -1);
    CHECK_THAT(flb_output_split_body_except(body, 9, 1, FLB_OUTPUT_SPLIT_RETRY_LATER), ==, 0);
    flb_output_split_flush_answer(flush, out[0], FLB_OUTPUT_SPLIT_SENT);
    CHECK_THAT(take(flush, out), ==, 0);
    CHECK_THAT(flb_output_split_flush_finish(flush, &plugin->stats), ==, FLB_RETRY);
    CHECK(plugin->stats.records_sent == 6 && plugin->stats.records_dropped == 1);
    flb_output_split_flush_destroy(flush);

    CHECK_THAT(plugin_flush(plugin), ==, FLB_OK);
    CHECK(plugin->seen.requests == 1 && plugin->seen.stored == 3);
    CHECK(plugin->seen.times[1] && plugin->seen.times[2] && plugin->seen.times[9]);
    plugin_destroy(plugin);
}

static int judged(void *destination, struct flb_output_split_body *body)
{
    struct flb_output_split_reply reply = { .status = 429, .retry_after = "17", .retry_after_size = 2 };

    return flb_output_split_destination_judge(destination, &reply, body, FLB_RETRY);
}

static int as_it_is(void *ctx, const char *data, size_t size, struct flb_output_split_body *body)
{
    (void) ctx, (void) data;
    body->size = size;
    return 0;
}

TEST(what_is_judged_of_a_reply_goes_with_its_outcome)
{
    struct plugin *plugin = plugin_create(10, 100);
    struct flb_output_split_destination *http = flb_output_split_destination_create("http");

    plugin_remember(plugin);
    CHECK_THAT(flb_output_split_send(NULL, plugin->chunk.bytes.data, plugin->chunk.bytes.size,
                                     &plugin->opts, as_it_is, judged, NULL, http, &plugin->stats),
               ==, FLB_RETRY);
    CHECK(plugin->stats.retry_after == 17 && plugin->stats.waived);
    flb_output_split_destination_destroy(http);
    plugin_destroy(plugin);
}

TEST(null_does_nothing_and_the_library_is_as_new_as_its_header)
{
    struct flb_output_split_request *request;

    CHECK(!flb_output_split_flush_create(NULL, NULL, 1, NULL, NULL));
    CHECK_THAT(flb_output_split_flush_next(NULL, &request), ==, FLB_OUTPUT_SPLIT_STEP_DONE);
    flb_output_split_flush_answer(NULL, NULL, FLB_OUTPUT_SPLIT_SENT);
    CHECK_THAT(flb_output_split_flush_finish(NULL, NULL), ==, FLB_RETRY);
    flb_output_split_flush_destroy(NULL);
    CHECK_THAT(flb_output_split_version(), ==, FLB_OUTPUT_SPLIT_VERSION);
}

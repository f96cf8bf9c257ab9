/* The table of destinations, the split_* keys, and the classifier. */

#include "plugin.h"

#define MIB (1024 * 1024)

static struct flb_output_split_options options_of(const char *name, const char *key,
                                                  const char *value)
{
    struct flb_output_split_options opts;
    struct flb_output_split_destination *destination = flb_output_split_destination_create(name);

    CHECK(destination);
    CHECK(!flb_output_split_destination_set(destination, key, value));
    memset(&opts, 0xa5, sizeof(opts));
    CHECK_THAT(flb_output_split_destination_options(destination, &opts), ==, 1);
    CHECK(!opts.state && !opts.chunk_id && !opts.event_cb);
    flb_output_split_destination_destroy(destination);
    return opts;
}

static struct flb_output_split_options defaults_of(const char *name)
{
    return options_of(name, "host", "127.0.0.1");
}

TEST(built_in_limits_place_cuts_and_are_not_ceilings)
{
    size_t i;
    struct flb_output_split_options opts;
    const char *names[] = {
        "http", "chronicle", "azure_logs_ingestion", "splunk", "datadog", "loki", "es",
        "opensearch", "opentelemetry", "stackdriver", "nrlogs", "logdna", "gcloud_pubsub",
    };

    for (i = 0; i < COUNT(names); i++) {
        opts = defaults_of(names[i]);
        CHECK(!opts.max_body_size && !opts.max_raw_size && !opts.max_records);
        CHECK_THAT(opts.max_depth, ==, 16);
    }
    opts = defaults_of("http");
    CHECK(!opts.cut_body_size && !opts.cut_raw_size && !opts.cut_records);
    CHECK_THAT(defaults_of("azure_logs_ingestion").cut_body_size, ==, MIB);
    CHECK_THAT(defaults_of("azure_logs_ingestion").cut_raw_size, ==, 50 * MIB);
    CHECK_THAT(defaults_of("datadog").cut_raw_size, ==, 5000000);
    CHECK_THAT(defaults_of("datadog").cut_records, ==, 1000);
    CHECK(!flb_output_split_destination_create("stdout"));
}

TEST(keys_become_options)
{
    CHECK_THAT(options_of("http", "split_max_depth", "4").max_depth, ==, 4);
    CHECK_THAT(options_of("http", "split_max_body_size", "1M").max_body_size, ==, 1000000);
    CHECK_THAT(options_of("http", "Split_Max_Body_Size", "1mb").max_body_size, ==, 1000000);
    CHECK_THAT(options_of("http", "split_max_raw_size", "1MiB").max_raw_size, ==, MIB);
    CHECK_THAT(options_of("http", "split_max_records", "500").max_records, ==, 500);
    CHECK(!options_of("http", "split_drop_oversized_record", "Off").drop_oversized_record);
    CHECK(options_of("http", "split_truncate_oversized_record", "true").truncate_oversized_record);
    CHECK_THAT(options_of("datadog", "split_max_records", "0").cut_records, ==, 0);
}

TEST(an_invalid_value_says_what_the_key_takes_and_changes_nothing)
{
    size_t i;
    const char *takes;
    struct flb_output_split_options opts;
    struct flb_output_split_options defaults = defaults_of("http");
    struct flb_output_split_destination *http = flb_output_split_destination_create("http");
    const char *cases[][3] = {
        {"split_on_payload_too_large", "maybe", "on or off"},
        {"split_max_depth", "-1", "number"},
        {"split_max_depth", "4x", "number"},
        {"split_max_records", "", "number"},
        {"split_max_body_size", "big", "size"},
        {"split_max_body_size", "99999999999999999999G", "size"},
        {"split_max_raw_size", "\xff", ""},
        {"split_too_large_reply", "too big", "status"},
    };

    for (i = 0; i < COUNT(cases); i++) {
        takes = flb_output_split_destination_set(http, cases[i][0], cases[i][1]);
        CHECK(takes && strstr(takes, cases[i][2]));
    }
    CHECK_THAT(flb_output_split_destination_options(http, &opts), ==, 1);
    CHECK(memcmp(&opts, &defaults, sizeof(opts)) == 0);
    flb_output_split_destination_destroy(http);
}

TEST(splitting_can_be_turned_off)
{
    struct flb_output_split_options opts;
    struct flb_output_split_destination *http = flb_output_split_destination_create("http");

    CHECK(!flb_output_split_destination_set(http, "split_on_payload_too_large", "off"));
    CHECK_THAT(flb_output_split_destination_options(http, &opts), ==, 0);
    CHECK(opts.max_depth == 0 && opts.flags == FLB_OUTPUT_SPLIT_NO_NARROWING);
    flb_output_split_destination_destroy(http);
}

/* For a body of 1,041 records and 2 MB. The text has no NUL after it. */
static int classify(const struct flb_output_split_destination *destination,
                    struct flb_output_split_reply reply, struct flb_output_split_body *body)
{
    int outcome;
    char *text = NULL;

    if (reply.text) {
        reply.text_size = strlen(reply.text);
        reply.text = text = memcpy(malloc(reply.text_size), reply.text, reply.text_size);
    }
    *body = (struct flb_output_split_body) {.records = 1041, .size = 2000000};
    outcome = flb_output_split_destination_classify(destination, &reply, body);
    free(text);
    return outcome;
}

#define HTTP(code, body) {.status = code, .text = body}
#define GRPC(code, body) {.status = 200, .grpc_status = code, .text = body}

static const struct {
    const char *name;
    struct flb_output_split_reply reply;
    int outcome;
    size_t limit;
    size_t records;
    size_t rejected;
} replies[] = {
    {"http", HTTP(204, NULL), FLB_OUTPUT_SPLIT_SENT, 0, 1041, 0},
    {"http", HTTP(413, "<html>"), FLB_OUTPUT_SPLIT_TOO_LARGE, 0, 1041, 0},
    {"http", HTTP(400, "too large"), FLB_OUTPUT_SPLIT_UNKNOWN, 0, 1041, 0},
    {"http", HTTP(503, NULL), FLB_OUTPUT_SPLIT_UNKNOWN, 0, 1041, 0},
    {"http", HTTP(0, NULL), FLB_OUTPUT_SPLIT_UNKNOWN, 0, 1041, 0},
    {"http", {.reset = 1}, FLB_OUTPUT_SPLIT_TRY_SMALLER, 0, 1041, 0},
    {"http", {.status = 413, .reset = 1}, FLB_OUTPUT_SPLIT_TOO_LARGE, 0, 1041, 0},
    {"azure_logs_ingestion", HTTP(413, "Maximum allowed content length: 1048576 bytes"),
     FLB_OUTPUT_SPLIT_TOO_LARGE, MIB, 1041, 0},
    {"stackdriver", HTTP(400, "Request payload size exceeds the limit: 1048576 bytes."),
     FLB_OUTPUT_SPLIT_TOO_LARGE, MIB, 1041, 0},
    {"stackdriver", HTTP(400, "Log entry with size 405.0K exceeds maximum size of 256.0K"),
     FLB_OUTPUT_SPLIT_UNKNOWN, 0, 1041, 0},
    {"stackdriver", HTTP(400, "{\"logEntryErrors\": {\"7\": {\"code\": 3}}}"),
     FLB_OUTPUT_SPLIT_SENT, 0, 1041, 1},
    {"splunk", HTTP(400, "{\"code\":6,\"invalid-event-number\":75}"),
     FLB_OUTPUT_SPLIT_SENT, 0, 76, 1},
    {"splunk", HTTP(400, "{\"code\":6,\"invalid-event-number\":1041}"),
     FLB_OUTPUT_SPLIT_UNKNOWN, 0, 1041, 0},
    {"loki", HTTP(500, "received message larger than max (2000000 vs. 1048576)"),
     FLB_OUTPUT_SPLIT_TOO_LARGE, MIB, 1041, 0},
    {"es", HTTP(429, "[parent] Data too large"), FLB_OUTPUT_SPLIT_RETRY, 0, 1041, 0},
    {"opentelemetry", GRPC(8, "message larger than max"), FLB_OUTPUT_SPLIT_TOO_LARGE, 0, 1041, 0},
    {"opentelemetry", GRPC(8, "quota exceeded"), FLB_OUTPUT_SPLIT_RETRY, 0, 1041, 0},
    {"opentelemetry", GRPC(14, "unavailable"), FLB_OUTPUT_SPLIT_UNKNOWN, 0, 1041, 0},
};

TEST(replies_are_classified)
{
    size_t i;
    struct flb_output_split_body body;
    struct flb_output_split_destination *destination;

    for (i = 0; i < COUNT(replies); i++) {
        destination = flb_output_split_destination_create(replies[i].name);
        CHECK_THAT(classify(destination, replies[i].reply, &body), ==, replies[i].outcome);
        CHECK_THAT(body.limit, ==, replies[i].limit);
        CHECK_THAT(body.records, ==, replies[i].records);
        CHECK_THAT(body.rejected, ==, replies[i].rejected);
        flb_output_split_destination_destroy(destination);
    }
}

TEST(users_add_replies_that_mean_too_large)
{
    struct flb_output_split_body body;
    struct flb_output_split_destination *http = flb_output_split_destination_create("http");
    const struct flb_output_split_reply first = HTTP(400, "error: body too big");
    const struct flb_output_split_reply second = HTTP(502, "upstream closed");
    const struct flb_output_split_reply neither = HTTP(502, "body too big");

    CHECK(!flb_output_split_destination_set(http, "split_too_large_reply", "400 too big"));
    CHECK(!flb_output_split_destination_set(http, "split_too_large_reply", "502 closed"));
    CHECK_THAT(classify(http, first, &body), ==, FLB_OUTPUT_SPLIT_TOO_LARGE);
    CHECK_THAT(classify(http, second, &body), ==, FLB_OUTPUT_SPLIT_TOO_LARGE);
    CHECK_THAT(classify(http, neither, &body), ==, FLB_OUTPUT_SPLIT_UNKNOWN);
    flb_output_split_destination_destroy(http);
}

TEST(an_acceptance_stands_only_if_the_plugin_agrees)
{
    size_t i;
    const int cases[][3] = {
        {FLB_OUTPUT_SPLIT_SENT, FLB_OK, FLB_OUTPUT_SPLIT_SENT},
        {FLB_OUTPUT_SPLIT_SENT, FLB_RETRY, FLB_OUTPUT_SPLIT_RETRY_LATER},
        {FLB_OUTPUT_SPLIT_SENT, FLB_ERROR, FLB_OUTPUT_SPLIT_ERROR},
        {FLB_OUTPUT_SPLIT_UNKNOWN, FLB_OK, FLB_OUTPUT_SPLIT_SENT},
        {FLB_OUTPUT_SPLIT_UNKNOWN, FLB_RETRY, FLB_OUTPUT_SPLIT_RETRY},
        {FLB_OUTPUT_SPLIT_UNKNOWN, FLB_ERROR, FLB_OUTPUT_SPLIT_ERROR},
        {FLB_OUTPUT_SPLIT_TOO_LARGE, FLB_ERROR, FLB_OUTPUT_SPLIT_TOO_LARGE},
        {FLB_OUTPUT_SPLIT_TOO_LARGE, FLB_OK, FLB_OUTPUT_SPLIT_TOO_LARGE},
        {FLB_OUTPUT_SPLIT_RETRY, FLB_ERROR, FLB_OUTPUT_SPLIT_RETRY},
    };

    for (i = 0; i < COUNT(cases); i++) {
        CHECK_THAT(flb_output_split_outcome(cases[i][0], cases[i][1]), ==, cases[i][2]);
    }
}

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The gcloud_pubsub output, which is also a model of a plugin that calls the
 * splitter itself: it says how to format and send one request, and the library
 * decides which records go into each, and how many go side by side.
 */

#include <fluent-bit/flb_output_plugin.h>

#include "pubsub_link.h"
#include "pubsub_retry.h"
#include "split_http.h"
#include "split_lanes.h"
#include "split_output.h"

struct flb_out_pubsub {
    struct flb_output_instance *ins;
    struct flb_split *split;
    struct flb_pubsub_link link;
    struct flb_pubsub_publisher *publisher;
    struct flb_pubsub_publisher_info info;
    struct flb_pubsub_retries retries;
    struct mk_list *attribute_keys;
};

/* What the requests of one flush share */
struct pubsub_flush {
    struct flb_out_pubsub *ctx;
    struct flb_pubsub_attempt *attempt;
};

/* A request that is being sent, and what the splitter makes of its reply */
struct pubsub_request {
    struct flb_out_pubsub *ctx;
    struct flb_output_split_body *body;
    int classified;
};

/* The lower of two limits, of which the first may be 0 for none */
static size_t lower(size_t optional, size_t limit)
{
    return optional > 0 && optional < limit ? optional : limit;
}

static void cb_log(struct flb_pubsub_link *link, enum flb_pubsub_level level,
                   const char *line)
{
    FLB_PUBSUB_LOG(link->out, level, line);
}

static int cb_partition(void *data, const char *record, size_t size,
                        const char **key, size_t *key_size)
{
    struct pubsub_flush *flush = data;

    *key = flb_pubsub_route(flush->attempt, record, size, key_size);
    return 0;
}

static int cb_exchange_publish(void *data, struct flb_http_client *c)
{
    size_t sent;
    struct pubsub_request *own = data;

    return flb_split_http_do(own->ctx->split, c, NULL, &sent, own->body,
                             &own->classified) == 0 ? c->resp.status : -1;
}

static int cb_exchange_other(void *data, struct flb_http_client *c)
{
    size_t sent;

    return flb_http_do(c, &sent) == 0 ? c->resp.status : -1;
}

/* Only a publish request is classified: not a token's, nor a new topic's */
static int cb_send(void *data, const struct flb_pubsub_request *request,
                   struct flb_pubsub_bytes *reply, bool *too_large)
{
    int status;
    struct pubsub_request *own = data;
    int is_publish = request->server == FLB_PUBSUB_SERVER_API &&
                     request->method == FLB_PUBSUB_METHOD_POST;

    own->classified = FLB_OUTPUT_SPLIT_RETRY;
    status = flb_pubsub_link_send(&own->ctx->link, request, reply,
                                  is_publish ? cb_exchange_publish : cb_exchange_other,
                                  own);
    *too_large = own->classified == FLB_OUTPUT_SPLIT_TOO_LARGE ||
                 own->classified == FLB_OUTPUT_SPLIT_TRY_SMALLER;

    return status;
}

static int publish(struct pubsub_flush *flush, struct flb_output_split_body *body,
                   struct flb_pubsub_publication *publication)
{
    struct pubsub_request own = { .ctx = flush->ctx, .body = body };
    struct flb_pubsub_host host = flb_pubsub_link_host(&flush->ctx->link);

    /* The size of a compressed body, or of a lone record's, is known only now */
    if (body->size > lower(body->max_size, SIZE_MAX) ||
        body->raw_size > lower(body->max_raw_size, SIZE_MAX)) {
        return FLB_OUTPUT_SPLIT_WITHHELD;
    }

    host.send = cb_send;
    host.send_ctx = &own;

    switch (flb_pubsub_send(flush->attempt, publication, &host)) {
    case FLB_PUBSUB_OUTCOME_SENT:
        return FLB_OUTPUT_SPLIT_SENT;
    case FLB_PUBSUB_OUTCOME_TOO_LARGE:
        return own.classified;
    case FLB_PUBSUB_OUTCOME_ERROR:
        return FLB_OUTPUT_SPLIT_ERROR;
    case FLB_PUBSUB_OUTCOME_INVALID:
        return FLB_OUTPUT_SPLIT_INVALID;
    case FLB_PUBSUB_OUTCOME_DENIED:
        flb_output_split_glue_forget_reply(body);
        return FLB_OUTPUT_SPLIT_RETRY;
    default:
        return FLB_OUTPUT_SPLIT_RETRY;
    }
}

static int cb_request(void *data, struct flb_output_split_request *request)
{
    int ret;
    struct pubsub_flush *flush = data;
    struct flb_out_pubsub *ctx = flush->ctx;
    struct flb_output_split_body *body = &request->body;
    struct flb_pubsub_formatted formatted;
    struct flb_pubsub_size within = {
        .records   = body->records,
        .raw_size  = lower(body->max_raw_size, ctx->info.limits.raw_size),
        .body_size = lower(body->max_size, ctx->info.limits.body_size)
    };

    formatted = flb_pubsub_format(flush->attempt, body->key, body->key_size,
                                  request->data, request->size, within);
    switch (formatted.kind) {
    case FLB_PUBSUB_KIND_MALFORMED:
        flb_plg_error(ctx->ins, "cannot format %zu records", body->records);
        return FLB_OUTPUT_SPLIT_ERROR;
    case FLB_PUBSUB_KIND_NO_TOPIC:
        flb_plg_warn(ctx->ins, "the topic %s gives no valid name for %zu records; "
                     "'fallback_topic' can take them", ctx->info.topic, body->records);
        body->rejected = body->records;
        return FLB_OUTPUT_SPLIT_SENT;
    case FLB_PUBSUB_KIND_BEHIND:
        /* With nothing in its body, it does not count as a request */
        body->rejected = body->records;
        return FLB_OUTPUT_SPLIT_RETRY_LATER;
    default:
        break;
    }

    body->records = formatted.size.records;
    body->size = formatted.size.body_size;
    body->raw_size = formatted.size.raw_size;
    if (formatted.kind == FLB_PUBSUB_KIND_OVERSIZED) {
        body->limit = ctx->info.max_message_size;
        return FLB_OUTPUT_SPLIT_WITHHELD;
    }

    ret = publish(flush, body, formatted.publication);
    flb_pubsub_publication_destroy(formatted.publication);

    return ret;
}

/* Waits while earlier chunks with the same ordering keys are being sent */
static int await_turn(struct pubsub_flush *flush)
{
    int ms;
    bool has_no_retries = flush->ctx->ins->retry_limit == FLB_OUT_RETRY_NONE;

    while ((ms = flb_pubsub_attempt_wait(flush->attempt, has_no_retries)) > 0) {
        if (flb_split_is_stopping(flush->ctx->split) || flb_split_sleep(ms) != 0) {
            return -1;
        }
    }

    return 0;
}

static void cb_pubsub_flush(struct flb_event_chunk *event_chunk,
                            struct flb_output_flush *out_flush,
                            struct flb_input_instance *i_ins,
                            void *out_context, struct flb_config *config)
{
    int ret = FLB_RETRY;
    struct flb_out_pubsub *ctx = out_context;
    struct pubsub_flush flush = { .ctx = ctx };
    struct flb_split_flush *split = NULL;
    struct flb_output_split_stats stats;

    flush.attempt = flb_pubsub_attempt_create(ctx->publisher,
                                              flb_pubsub_place(out_flush->task->ic),
                                              out_flush->task, event_chunk->tag,
                                              event_chunk->data, event_chunk->size);
    if (flush.attempt && await_turn(&flush) == 0) {
        split = flb_split_flush_begin(ctx->split, event_chunk, out_flush);
    }
    if (split) {
        ret = flb_split_lanes_send(split, cb_request, &flush, &stats);
        flb_split_flush_end(split, ret, &stats);
    }
    flb_pubsub_attempt_end(flush.attempt, ret == FLB_RETRY);

    FLB_OUTPUT_RETURN(ret);
}

static int cb_pubsub_exit(void *data, struct flb_config *config)
{
    struct flb_out_pubsub *ctx = data;

    if (!ctx) {
        return 0;
    }

    flb_split_destroy(ctx->split);
    flb_pubsub_retries_stop(&ctx->retries);
    flb_pubsub_publisher_destroy(ctx->publisher);
    flb_pubsub_link_exit(&ctx->link);
    flb_free(ctx);

    return 0;
}

static int configure(struct flb_out_pubsub *ctx)
{
    struct flb_output_instance *ins = ctx->ins;
    struct flb_output_split_options *options;
    struct flb_pubsub_size *limits = &ctx->info.limits;
    struct flb_pubsub_host host = flb_pubsub_link_host(&ctx->link);

    if (flb_pubsub_link_init(&ctx->link) == -1 ||
        flb_output_config_map_set(ins, ctx) == -1) {
        return -1;
    }

    ctx->publisher = flb_pubsub_publisher_create(&host, ctx->link.keys,
                                                 ctx->link.key_count);
    if (!ctx->publisher) {
        return -1;
    }
    ctx->info = flb_pubsub_publisher_info(ctx->publisher);

    ctx->split = flb_split_create(ins, "gcloud_pubsub");
    if (!ctx->split) {
        return -1;
    }

    /* Our own limits are ceilings, which the split_max_* keys can only lower */
    options = &ctx->split->options;
    options->max_records = lower(options->max_records, limits->records);
    options->max_raw_size = lower(options->max_raw_size, limits->raw_size);
    options->max_body_size = lower(options->max_body_size, limits->body_size);
    if (ctx->info.is_partitioned) {
        options->partition_cb = cb_partition;
    }

    /* Only a single worker starts chunks in the order that it is given them */
    if (ctx->info.ordered) {
        options->flags |= FLB_OUTPUT_SPLIT_ORDERED;
        ins->tp_workers = ins->tp_workers > 0;
    }

    if (flb_pubsub_metrics_output(&ctx->link.metrics, ins->cmt, &ctx->info) == -1) {
        return -1;
    }

    ctx->retries.ins = ins;
    ctx->retries.publisher = ctx->publisher;

    return flb_pubsub_retries_start(&ctx->retries, ctx->info.ordered);
}

static int cb_pubsub_init(struct flb_output_instance *ins,
                          struct flb_config *config, void *data)
{
    struct flb_out_pubsub *ctx;

    ctx = flb_calloc(1, sizeof(struct flb_out_pubsub));
    if (!ctx) {
        flb_errno();
        return -1;
    }
    ctx->ins = ins;
    ctx->link.out = ins;
    ctx->link.log = cb_log;

    if (configure(ctx) == -1) {
        cb_pubsub_exit(ctx, config);
        return -1;
    }
    flb_output_set_context(ins, ctx);

    return 0;
}

static struct flb_config_map config_map[] = {
    FLB_PUBSUB_CONNECTION_KEYS,
    FLB_PUBSUB_KEY(STR, "topic", NULL,
        "Topic to publish to. It may hold $TAG, $field and %Y%m%d. Required."),
    FLB_PUBSUB_KEY(STR, "fallback_topic", NULL,
        "Topic for the records that 'topic' gives no valid name for."),
    FLB_PUBSUB_KEY(BOOL, "autocreate_topic", "false",
        "Whether to create a topic that does not exist."),
    FLB_PUBSUB_KEY(INT, "max_messages", "1000",
        "Most records in one request."),
    FLB_PUBSUB_KEY(STR, "max_total_size", "9800000",
        "Most message bytes in one request, before compression."),
    FLB_PUBSUB_KEY(STR, "max_message_size", "4000000",
        "Most bytes in one message. A larger record is oversized."),
    FLB_PUBSUB_KEY(BOOL, "compress_batches", "false",
        "Whether to join records and compress them into one message."),
    FLB_PUBSUB_KEY(INT, "compression_level", "2",
        "From 1, the fastest, to 9, the smallest."),
    {
     FLB_CONFIG_MAP_STR, "attribute_keys", NULL,
     FLB_CONFIG_MAP_MULT, FLB_TRUE, offsetof(struct flb_out_pubsub, attribute_keys),
     "Fields to move into attributes, separated by commas."
    },
    FLB_PUBSUB_KEY(STR, "tag_attribute", NULL,
        "Attribute that gets the tag."),
    FLB_PUBSUB_KEY(STR, "tag_key", NULL,
        "Field that gets the tag."),
    FLB_PUBSUB_KEY(STR, "time_key", NULL,
        "Field that gets the record's time."),
    FLB_PUBSUB_KEY(STR, "time_format", "double",
        "Format of that field: 'double', 'epoch' or 'iso8601'."),
    FLB_PUBSUB_KEY(STR, "message_key", NULL,
        "Field to publish as raw text, instead of the record as JSON."),
    FLB_PUBSUB_KEY(STR, "ordering_key", NULL,
        "Ordering key of each message. It may hold $TAG and $field."),
    FLB_PUBSUB_KEY(STR, "metric_prefix", "fluentd_output_gcloud_pubsub",
        "Start of the names of this plugin's metrics."),
    FLB_SPLIT_CONFIG_MAP,

    /* EOF */
    {0}
};

struct flb_output_plugin out_gcloud_pubsub_plugin = {
    .name         = "gcloud_pubsub",
    .description  = "Publish logs to Google Cloud Pub/Sub",
    .cb_init      = cb_pubsub_init,
    .cb_flush     = cb_pubsub_flush,
    .cb_exit      = cb_pubsub_exit,
    .config_map   = config_map,
    .event_type   = FLB_OUTPUT_LOGS,
    .workers      = 2,
    .flags        = FLB_OUTPUT_NET | FLB_IO_TLS
};

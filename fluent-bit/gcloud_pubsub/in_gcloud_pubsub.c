/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The gcloud_pubsub input. It runs on the engine's thread, because only there
 * does an append return after the records are in a chunk, which is how we
 * learn which chunks a message waits for.
 */

#include <fluent-bit/flb_input_plugin.h>
#include <fluent-bit/flb_engine_dispatch.h>
#include <fluent-bit/flb_input_chunk.h>
#include <fluent-bit/flb_parser.h>
#include <fluent-bit/flb_pipe.h>
#include <fluent-bit/flb_storage.h>
#include <fluent-bit/flb_time.h>
#include <fluent-bit/flb_version.h>

#include "pubsub_link.h"
#include "pubsub_watch.h"
#include "pubsub_worker.h"

/* How often waits, deadlines, back-pressure and the RPC port are looked at */
#define TICK_NANOSECONDS 100000000

/* Acknowledgements in flight, so that one that gets no answer delays no other */
#define ACK_WORKERS      16

struct flb_in_pubsub {
    struct flb_input_instance *ins;
    struct flb_pubsub_link link;
    struct flb_pubsub_host host;
    struct flb_pubsub_subscriber *subscriber;
    struct flb_pubsub_subscriber_info info;
    struct flb_pubsub_watch watch;

    /* a filter's emitter pauses an input without marking it as paused */
    int paused;

    flb_sds_t parser_name;
    struct flb_parser *parser;
    struct mk_list *attribute_keys;

    /* those that acknowledge, then those that pull */
    struct flb_pubsub_worker *workers;
    size_t worker_count;

    /* asks the engine to call again as soon as it can */
    flb_pipefd_t wakeup[2];
    int has_wakeup;
    int woken;
};

static void cb_log(struct flb_pubsub_link *link, enum flb_pubsub_level level,
                   const char *line)
{
    FLB_PUBSUB_LOG(link->in, level, line);
}

static bool cb_is_paused(void *data)
{
    struct flb_in_pubsub *ctx = data;

#if FLB_VERSION_MAJOR * 100 + FLB_VERSION_MINOR >= 501
    return ctx->paused || flb_input_paused(ctx->ins);
#else
    return ctx->paused || flb_input_buf_paused(ctx->ins);
#endif
}

static bool cb_append(void *data, const char *tag, size_t tag_size,
                      const char *buf, size_t size, size_t records)
{
    int ret;
    struct flb_in_pubsub *ctx = data;

    ctx->watch.appending = FLB_TRUE;
    ret = flb_input_log_append_records(ctx->ins, records,
                                       tag_size > 0 ? tag : NULL, tag_size,
                                       buf, size);
    ctx->watch.appending = FLB_FALSE;

    return ret == 0;
}

static void cb_flush(void *data)
{
    struct flb_in_pubsub *ctx = data;

    flb_engine_dispatch(0, ctx->ins, ctx->ins->config);
}

static bool cb_parse(void *data, const char *text, size_t size,
                     struct flb_pubsub_bytes *map, struct flb_pubsub_time *time)
{
    bool done;
    void *buf = NULL;
    size_t buf_size;
    struct flb_time tm;
    struct flb_in_pubsub *ctx = data;

    flb_time_zero(&tm);
    if (flb_parser_do(ctx->parser, text, size, &buf, &buf_size, &tm) < 0) {
        return false;
    }

    time->seconds = tm.tm.tv_sec;
    time->nanoseconds = tm.tm.tv_nsec;
    done = flb_pubsub_bytes_append(map, buf, buf_size);
    flb_free(buf);

    return done;
}

static void wake(void *data)
{
    struct flb_in_pubsub *ctx = data;

    if (!ctx->woken) {
        ctx->woken = flb_pipe_w(ctx->wakeup[1], "", 1) == 1;
    }
}

static void run(struct flb_in_pubsub *ctx)
{
    size_t i;
    struct flb_pubsub_buffer buffer = {
        .ctx       = ctx,
        .is_paused = cb_is_paused,
        .append    = cb_append,
        .flush     = cb_flush,
        .parse     = cb_parse
    };

    if (!ctx->ins->config->is_ingestion_active) {
        flb_pubsub_close(ctx->subscriber, ctx->ins->config->grace);
    }

    if (flb_pubsub_deliver(ctx->subscriber, &ctx->host, &buffer)) {
        wake(ctx);
    }

    for (i = 0; i < ctx->worker_count; i++) {
        flb_pubsub_worker_run(&ctx->workers[i]);
    }
}

static int cb_wakeup(struct flb_input_instance *ins, struct flb_config *config,
                     void *data)
{
    char byte;
    struct flb_in_pubsub *ctx = data;

    if (ctx->woken && flb_pipe_r(ctx->wakeup[0], &byte, 1) == 1) {
        ctx->woken = FLB_FALSE;
        run(ctx);
    }

    return 0;
}

static int cb_tick(struct flb_input_instance *ins, struct flb_config *config,
                   void *data)
{
    struct flb_in_pubsub *ctx = data;

    flb_pubsub_serve_rpc(ctx->subscriber, &ctx->host);
    run(ctx);

    return 0;
}

static void cb_pubsub_pause(void *data, struct flb_config *config)
{
    struct flb_in_pubsub *ctx = data;

    ctx->paused = FLB_TRUE;
    wake(ctx);
}

static void cb_pubsub_resume(void *data, struct flb_config *config)
{
    struct flb_in_pubsub *ctx = data;

    ctx->paused = FLB_FALSE;
    wake(ctx);
}

static int workers_create(struct flb_in_pubsub *ctx)
{
    size_t i;
    size_t count = ACK_WORKERS + ctx->info.pulls;

    ctx->workers = flb_calloc(count, sizeof(struct flb_pubsub_worker));
    if (!ctx->workers) {
        flb_errno();
        return -1;
    }
    ctx->worker_count = count;

    for (i = 0; i < ctx->worker_count; i++) {
        ctx->workers[i] = (struct flb_pubsub_worker) {
            .link       = &ctx->link,
            .subscriber = ctx->subscriber,
            .step       = i < ACK_WORKERS ? flb_pubsub_settle : flb_pubsub_pull,
            .on_step    = wake,
            .data       = ctx
        };
        if (flb_pubsub_worker_init(&ctx->workers[i]) == -1) {
            return -1;
        }
    }

    return 0;
}

/* Their messages come again, so chunks left on disk would only be duplicates */
static void chunks_delete(struct flb_input_instance *ins)
{
    struct mk_list *tmp;
    struct mk_list *head;

    mk_list_foreach_safe(head, tmp, &ins->tasks) {
        flb_task_destroy(mk_list_entry(head, struct flb_task, _head), FLB_TRUE);
    }
    mk_list_foreach_safe(head, tmp, &ins->chunks) {
        flb_input_chunk_destroy(mk_list_entry(head, struct flb_input_chunk, _head),
                                FLB_TRUE);
    }
}

static int cb_pubsub_exit(void *data, struct flb_config *config)
{
    size_t i;
    struct flb_in_pubsub *ctx = data;

    flb_pubsub_watch_stop(&ctx->watch);
    if (ctx->info.awaits_delivery) {
        chunks_delete(ctx->ins);
    }

    ctx->link.cancelled = FLB_TRUE;
    for (i = 0; i < ctx->worker_count; i++) {
        flb_pubsub_worker_exit(&ctx->workers[i]);
    }
    flb_free(ctx->workers);

    if (ctx->has_wakeup) {
        flb_pipe_destroy(ctx->wakeup);
    }
    flb_pubsub_subscriber_destroy(ctx->subscriber);
    flb_pubsub_link_exit(&ctx->link);
    flb_free(ctx);

    return 0;
}

static int configure(struct flb_in_pubsub *ctx, struct flb_config *config)
{
    struct flb_input_instance *ins = ctx->ins;

    if (flb_pubsub_link_init(&ctx->link) == -1 ||
        flb_input_config_map_set(ins, ctx) == -1) {
        return -1;
    }

    if (ins->tag_default) {
        flb_plg_error(ins, "'tag' is required");
        return -1;
    }

    if (flb_input_is_threaded(ins)) {
        flb_plg_error(ins, "'threaded' cannot be used: messages would be "
                      "acknowledged before their records are buffered");
        return -1;
    }

    if (ctx->parser_name) {
        ctx->parser = flb_parser_get(ctx->parser_name, config);
        if (!ctx->parser) {
            flb_plg_error(ins, "there is no parser '%s'", ctx->parser_name);
            return -1;
        }
    }

    ctx->host = flb_pubsub_link_host(&ctx->link);
    ctx->subscriber = flb_pubsub_subscriber_create(&ctx->host, ctx->link.keys,
                                                   ctx->link.key_count);
    if (!ctx->subscriber) {
        return -1;
    }

    ctx->info = flb_pubsub_subscriber_info(ctx->subscriber);
    if (flb_pubsub_metrics_input(&ctx->link.metrics, ins->cmt, &ctx->info) == -1 ||
        workers_create(ctx) == -1) {
        return -1;
    }

    if (flb_pipe_create(ctx->wakeup) == -1) {
        flb_errno();
        return -1;
    }
    ctx->has_wakeup = FLB_TRUE;

    if (flb_input_set_collector_event(ins, cb_wakeup, ctx->wakeup[0], config) == -1 ||
        flb_input_set_collector_time(ins, cb_tick, 0, TICK_NANOSECONDS, config) == -1) {
        return -1;
    }

    ctx->watch.subscriber = ctx->subscriber;
    ctx->watch.config = ins->config;
    ctx->watch.stream = ((struct flb_storage_input *) ins->storage)->stream;
    ctx->watch.wake = wake;
    ctx->watch.data = ctx;
    flb_pubsub_watch_start(&ctx->watch);

    return 0;
}

static int cb_pubsub_init(struct flb_input_instance *ins,
                          struct flb_config *config, void *data)
{
    struct flb_in_pubsub *ctx;

    ctx = flb_calloc(1, sizeof(struct flb_in_pubsub));
    if (!ctx) {
        flb_errno();
        return -1;
    }
    ctx->ins = ins;
    ctx->link.in = ins;
    ctx->link.log = cb_log;

    if (configure(ctx, config) == -1) {
        cb_pubsub_exit(ctx, config);
        return -1;
    }
    flb_input_set_context(ins, ctx);

    return 0;
}

static struct flb_config_map config_map[] = {
    FLB_PUBSUB_CONNECTION_KEYS,
    FLB_PUBSUB_KEY(STR, "subscription", NULL,
        "Subscription to pull from. Required."),
    FLB_PUBSUB_KEY(STR, "topic", NULL,
        "Accepted for compatibility: a subscription already names its topic."),
    FLB_PUBSUB_KEY(INT, "max_messages", "1000",
        "Most messages in one pull."),
    FLB_PUBSUB_KEY(BOOL, "return_immediately", "false",
        "Whether a pull returns at once when there are no messages."),
    FLB_PUBSUB_KEY(STR, "pull_interval", "5",
        "Most seconds to wait after an empty pull."),
    FLB_PUBSUB_KEY(INT, "pull_threads", NULL,
        "Pulls in flight. By default 1 to 16, as the backlog asks."),
    FLB_PUBSUB_KEY(STR, "acknowledge_when", "delivered",
        "Whether a message is acknowledged when its records are 'delivered' "
        "by every output, or already when they are 'buffered'."),
    FLB_PUBSUB_KEY(INT, "max_outstanding_messages", "100000",
        "Most messages that are pulled and not yet acknowledged."),
    FLB_PUBSUB_KEY(STR, "max_outstanding_bytes", "64M",
        "Most bytes of records that wait to be delivered."),
    FLB_PUBSUB_KEY(STR, "format", "json",
        "How a record is read: 'json', or 'none' for raw text."),
    {
     FLB_CONFIG_MAP_STR, "parser", NULL,
     0, FLB_TRUE, offsetof(struct flb_in_pubsub, parser_name),
     "Parser that reads each record, instead of 'format'."
    },
    FLB_PUBSUB_KEY(STR, "message_key", "log",
        "Field that holds the text with 'format none'."),
    FLB_PUBSUB_KEY(STR, "time_key", "time",
        "JSON field that becomes the record's time, or 'off'."),
    FLB_PUBSUB_KEY(STR, "tag_key", NULL,
        "Field that is removed and becomes the record's tag."),
    FLB_PUBSUB_KEY(STR, "tag_attribute", NULL,
        "Attribute that becomes the tag of records without 'tag_key'."),
    {
     FLB_CONFIG_MAP_STR, "attribute_keys", NULL,
     FLB_CONFIG_MAP_MULT, FLB_TRUE, offsetof(struct flb_in_pubsub, attribute_keys),
     "Attributes to merge into each record, separated by commas."
    },
    FLB_PUBSUB_KEY(STR, "parse_error_action", "exception",
        "For a record that does not parse: 'exception' leaves its message "
        "unacknowledged, and 'warning' skips the record."),
    FLB_PUBSUB_KEY(BOOL, "enable_rpc", "false",
        "Whether to serve HTTP requests that stop and start pulling."),
    FLB_PUBSUB_KEY(STR, "rpc_bind", "127.0.0.1",
        "Address of that server, which has no authentication."),
    FLB_PUBSUB_KEY(INT, "rpc_port", "24680",
        "Port of that server."),
    FLB_PUBSUB_KEY(STR, "metric_prefix", "fluentd_input_gcloud_pubsub",
        "Start of the names of this plugin's metrics."),

    /* EOF */
    {0}
};

struct flb_input_plugin in_gcloud_pubsub_plugin = {
    .name         = "gcloud_pubsub",
    .description  = "Pull logs from Google Cloud Pub/Sub",
    .cb_init      = cb_pubsub_init,
    .cb_pause     = cb_pubsub_pause,
    .cb_resume    = cb_pubsub_resume,
    .cb_exit      = cb_pubsub_exit,
    .config_map   = config_map,
    .flags        = FLB_INPUT_NET | FLB_IO_TLS
};

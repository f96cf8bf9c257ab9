/* SPDX-License-Identifier: Apache-2.0 */

/*
 * What the gcloud_pubsub output and input take from Fluent Bit in the same
 * way: connections, TLS, RSA signatures, the log and metrics.
 */

#ifndef FLB_PUBSUB_LINK_H
#define FLB_PUBSUB_LINK_H

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_config_map.h>
#include <fluent-bit/flb_crypto.h>
#include <fluent-bit/flb_http_client.h>
#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_output.h>
#include <fluent-bit/flb_pthread.h>

#include <flb_pubsub.h>

#include "pubsub_metrics.h"

#define FLB_PUBSUB_SERVERS (FLB_PUBSUB_SERVER_IMPERSONATION + 1)

/* A key that the Rust library reads: Fluent Bit only needs to know of it */
#define FLB_PUBSUB_KEY(type, name, def_value, description)                    \
    { FLB_CONFIG_MAP_##type, name, def_value, 0, FLB_FALSE, 0, description }

#define FLB_PUBSUB_CONNECTION_KEYS                                            \
    FLB_PUBSUB_KEY(STR, "project", NULL,                                      \
        "Google Cloud project. Defaults to GOOGLE_CLOUD_PROJECT, then to "    \
        "the project of the credentials or of the metadata server."),         \
    FLB_PUBSUB_KEY(STR, "key", NULL,                                          \
        "Path of a credentials file. Defaults to Google's application "       \
        "default credentials, of which the last is the metadata server."),    \
    FLB_PUBSUB_KEY(STR, "endpoint", NULL,                                     \
        "URL of the service. Defaults to PUBSUB_EMULATOR_HOST, then to "      \
        "https://pubsub.googleapis.com. Plain HTTP gets no credentials.")

/* A macro, because flb_plg_error and its kin differ for inputs and outputs */
#define FLB_PUBSUB_LOG(ins, level, line)                                      \
    do {                                                                      \
        if (level == FLB_PUBSUB_LEVEL_ERROR) {                                \
            flb_plg_error(ins, "%s", line);                                   \
        }                                                                     \
        else if (level == FLB_PUBSUB_LEVEL_WARN) {                            \
            flb_plg_warn(ins, "%s", line);                                    \
        }                                                                     \
        else {                                                                \
            flb_plg_info(ins, "%s", line);                                    \
        }                                                                     \
    } while (0)

struct flb_pubsub_link {
    /* set by the plugin: its instance, as one of these two, and its log */
    struct flb_input_instance *in;
    struct flb_output_instance *out;
    void (*log)(struct flb_pubsub_link *link, enum flb_pubsub_level level,
                const char *line);

    struct flb_upstream *upstreams[FLB_PUBSUB_SERVERS];

    /* the service account's key, if there is one */
    int has_key;
    struct flb_crypto key;
    pthread_mutex_t key_mutex;

    struct flb_pubsub_metrics metrics;

    /* the instance's keys, as the library takes them */
    struct flb_pubsub_pair *keys;
    size_t key_count;

    /* set at exit: requests fail at once, and that is not worth a log line */
    int cancelled;
};

/* Runs a prepared request as flb_http_do does, and returns its status or -1 */
typedef int (*flb_pubsub_exchange_cb)(void *data, struct flb_http_client *c);

/* The link needs flb_pubsub_link_exit even if this fails */
int flb_pubsub_link_init(struct flb_pubsub_link *link);
void flb_pubsub_link_exit(struct flb_pubsub_link *link);

/* The library's callbacks, but for 'send', which is the plugin's to set */
struct flb_pubsub_host flb_pubsub_link_host(struct flb_pubsub_link *link);

/* The body of a 'send' callback. Must run on a coroutine. */
int flb_pubsub_link_send(struct flb_pubsub_link *link,
                         const struct flb_pubsub_request *request,
                         struct flb_pubsub_bytes *reply,
                         flb_pubsub_exchange_cb exchange, void *data);

#endif

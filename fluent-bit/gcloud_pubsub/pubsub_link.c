/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_hash.h>
#include <fluent-bit/flb_kv.h>
#include <fluent-bit/flb_upstream.h>
#include <fluent-bit/tls/flb_tls.h>

#include "pubsub_link.h"
#include "split_lanes.h"

/* Far above any reply of the service, whose largest is a pull */
#define MAX_REPLY_SIZE      (512 * 1024 * 1024)

#define MAX_SIGNATURE_SIZE  2048

/* A field that input and output instances both have */
#define instance_field(link, field)                                           \
    ((link)->in ? (link)->in->field : (link)->out->field)

static void cb_log(void *ctx, enum flb_pubsub_level level, const char *line)
{
    struct flb_pubsub_link *link = ctx;

    if (!link->cancelled) {
        link->log(link, level, line);
    }
}

static void cb_observe(void *ctx, enum flb_pubsub_metric metric, double value)
{
    struct flb_pubsub_link *link = ctx;

    flb_pubsub_metrics_observe(&link->metrics, metric, value);
}

static bool cb_open(void *ctx, enum flb_pubsub_server server,
                    const struct flb_pubsub_address *address)
{
    char *proxy;
    struct flb_upstream *u;
    struct flb_pubsub_link *link = ctx;
    struct flb_config *config = instance_field(link, config);
    struct flb_tls *tls = address->tls ? instance_field(link, tls) : NULL;

    if (address->tls && !tls) {
        cb_log(link, FLB_PUBSUB_LEVEL_ERROR,
               "'tls' cannot be off with an https:// endpoint");
        return false;
    }

    /* Any trusted certificate would do otherwise, and be given our tokens */
    if (tls && instance_field(link, tls_verify) &&
        flb_tls_set_verify_hostname(tls, FLB_TRUE) == -1) {
        return false;
    }

    /* An upstream takes its proxy from the configuration as it is created */
    proxy = config->http_proxy;
    if (address->direct || instance_field(link, net_setup.proxy_env_ignore)) {
        config->http_proxy = NULL;
    }
    u = flb_upstream_create(config, address->host, address->port,
                            tls ? FLB_IO_TLS : FLB_IO_TCP, tls);
    config->http_proxy = proxy;
    if (!u) {
        return false;
    }
    link->upstreams[server] = u;

    if (link->in) {
        flb_input_upstream_set(u, link->in);

        /* Fluent Bit does this for an output only */
        if (u->base.net.keepalive) {
            flb_stream_enable_flags(&u->base, FLB_IO_TCP_KA);
        }
    }
    else {
        flb_output_upstream_set(u, link->out);
    }

    /* The instance always has TLS on, but this server may not */
    if (!tls) {
        flb_stream_disable_flags(&u->base, FLB_IO_TLS);
    }
    if (u->base.net.io_timeout == 0 ||
        (address->urgent && u->base.net.io_timeout > address->timeout)) {
        u->base.net.io_timeout = address->timeout;
    }

    return true;
}

static bool cb_load_key(void *ctx, const char *pem, size_t size)
{
    int ret;
    struct flb_pubsub_link *link = ctx;

    ret = flb_crypto_init(&link->key, FLB_CRYPTO_PADDING_PKCS1,
                          FLB_HASH_SHA256, FLB_CRYPTO_PRIVATE_KEY,
                          (unsigned char *) pem, size);
    link->has_key = (ret == FLB_CRYPTO_SUCCESS);

    return link->has_key;
}

static bool cb_sign(void *ctx, const char *data, size_t size,
                    struct flb_pubsub_bytes *signature)
{
    int ret;
    bool done;
    size_t length = MAX_SIGNATURE_SIZE;
    unsigned char digest[32];
    unsigned char *buf;
    struct flb_pubsub_link *link = ctx;

    buf = flb_malloc(length);
    if (!buf) {
        flb_errno();
        return false;
    }

    ret = flb_hash_simple(FLB_HASH_SHA256, (unsigned char *) data, size,
                          digest, sizeof(digest));
    if (ret == FLB_CRYPTO_SUCCESS) {
        pthread_mutex_lock(&link->key_mutex);
        ret = flb_crypto_sign(&link->key, digest, sizeof(digest), buf, &length);
        pthread_mutex_unlock(&link->key_mutex);
    }

    done = ret == FLB_CRYPTO_SUCCESS &&
           flb_pubsub_bytes_append(signature, buf, length);
    flb_free(buf);

    return done;
}

struct flb_pubsub_host flb_pubsub_link_host(struct flb_pubsub_link *link)
{
    return (struct flb_pubsub_host) {
        .ctx            = link,
        .signed_seconds = FLB_SPLIT_SIGNED_SECONDS,
        .open           = cb_open,
        .load_key       = cb_load_key,
        .sign           = cb_sign,
        .log            = cb_log,
        .observe        = cb_observe
    };
}

static struct flb_http_client *client_create(struct flb_connection *conn,
                                             const struct flb_pubsub_request *request)
{
    static const int methods[] = {
        [FLB_PUBSUB_METHOD_GET]  = FLB_HTTP_GET,
        [FLB_PUBSUB_METHOD_POST] = FLB_HTTP_POST,
        [FLB_PUBSUB_METHOD_PUT]  = FLB_HTTP_PUT
    };
    size_t i;
    const struct flb_pubsub_pair *header;
    struct flb_http_client *c;

    c = flb_http_client(conn, methods[request->method], request->path,
                        request->body_size > 0 ? request->body : NULL,
                        request->body_size, NULL, 0, NULL, 0);
    if (!c) {
        return NULL;
    }
    flb_http_buffer_size(c, MAX_REPLY_SIZE);

    for (i = 0; i < request->header_count; i++) {
        header = &request->headers[i];
        if (flb_http_add_header(c, header->name, strlen(header->name),
                                header->value, strlen(header->value)) != 0) {
            flb_http_client_destroy(c);
            return NULL;
        }
    }

    return c;
}

int flb_pubsub_link_send(struct flb_pubsub_link *link,
                         const struct flb_pubsub_request *request,
                         struct flb_pubsub_bytes *reply,
                         flb_pubsub_exchange_cb exchange, void *data)
{
    int status = -1;
    struct flb_connection *conn;
    struct flb_http_client *c;

    if (link->cancelled) {
        return -1;
    }

    conn = flb_split_conn_get(link->upstreams[request->server]);
    if (!conn) {
        return -1;
    }

    c = client_create(conn, request);
    if (c) {
        status = exchange(data, c);
        if (status != -1 && c->resp.payload &&
            !flb_pubsub_bytes_append(reply, c->resp.payload,
                                     c->resp.payload_size)) {
            status = -1;
        }
        flb_http_client_destroy(c);
    }

    if (status == -1) {
        flb_upstream_conn_recycle(conn, FLB_FALSE);
    }
    flb_upstream_conn_release(conn);

    return status;
}

int flb_pubsub_link_init(struct flb_pubsub_link *link)
{
    struct flb_kv *kv;
    struct mk_list *head;
    struct mk_list *properties;

    properties = link->in ? &link->in->properties : &link->out->properties;
    pthread_mutex_init(&link->key_mutex, NULL);

    /* Fluent Bit takes these for any plugin; ignored, they would mean Google */
    if (instance_field(link, host.name) || instance_field(link, host.port)) {
        cb_log(link, FLB_PUBSUB_LEVEL_ERROR,
               "'host' and 'port' are not used: set 'endpoint' to a URL");
        return -1;
    }

    link->keys = flb_calloc(mk_list_size(properties) + 1, sizeof(*link->keys));
    if (!link->keys) {
        flb_errno();
        return -1;
    }

    mk_list_foreach(head, properties) {
        kv = mk_list_entry(head, struct flb_kv, _head);
        link->keys[link->key_count].name = kv->key;
        link->keys[link->key_count].value = kv->val ? kv->val : "";
        link->key_count++;
    }

    return 0;
}

void flb_pubsub_link_exit(struct flb_pubsub_link *link)
{
    int server;

    for (server = 0; server < FLB_PUBSUB_SERVERS; server++) {
        if (link->upstreams[server]) {
            flb_upstream_destroy(link->upstreams[server]);
        }
    }
    if (link->has_key) {
        flb_crypto_cleanup(&link->key);
    }
    pthread_mutex_destroy(&link->key_mutex);
    flb_free(link->keys);
}

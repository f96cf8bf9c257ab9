/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Opens a store as the engine starts, and closes it as the engine stops.
 * flb_engine.c is compiled to call the two hooks at the end of this file.
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_env.h>
#include <fluent-bit/flb_kv.h>
#include <fluent-bit/flb_router.h>
#include <fluent-bit/flb_storage.h>
#include <fluent-bit/flb_version.h>
#include <fluent-bit/config_format/flb_cf.h>
#include <chunkio/chunkio.h>

#include "store.h"

__typeof__(flb_router_io_set) flb_split_router_io_set;
__typeof__(flb_storage_destroy) flb_split_storage_destroy;

struct open_store {
    struct flb_config *config;
    struct flb_output_split_glue_store *store;
    struct mk_list _head;
};

/* A program that embeds Fluent Bit may run several engines. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mk_list stores = { &stores, &stores };

static struct open_store *find(struct flb_config *config)
{
    struct mk_list *head;
    struct open_store *open;
    struct open_store *found = NULL;

    pthread_mutex_lock(&lock);
    mk_list_foreach(head, &stores) {
        open = mk_list_entry(head, struct open_store, _head);
        if (open->config == config) {
            found = open;
        }
    }
    pthread_mutex_unlock(&lock);

    return found;
}

struct flb_output_split_glue_store *flb_split_store_get(struct flb_config *config)
{
    struct open_store *open = config->storage_path ? find(config) : NULL;

    return open ? open->store : NULL;
}

int flb_split_is_on_disk(struct flb_input_chunk *ic)
{
    return cio_chunk_is_file(ic->chunk);
}

int flb_split_file_get(struct flb_input_chunk *ic,
                       struct flb_output_split_glue_file *file)
{
    int metadata_size;
    char *data;
    char *metadata;
    struct cio_chunk *chunk = ic->chunk;

    if (!flb_split_is_on_disk(ic) || !cio_chunk_is_up(chunk) ||
        cio_meta_read(chunk, &metadata, &metadata_size) != 0 ||
        cio_chunk_get_content(chunk, &data, &file->size) != CIO_OK) {
        return -1;
    }
    file->stream = chunk->st->name;
    file->name = chunk->name;
    file->metadata = metadata;
    file->metadata_size = metadata_size;
    file->data = data;

    return 0;
}

/* A key of the service section as the user set it, or NULL. The caller frees it. */
static flb_sds_t service_key(struct flb_config *config, char *name)
{
    flb_sds_t raw = NULL;
    flb_sds_t value = NULL;
    struct flb_cf *cf = config->cf_main;

    if (cf && cf->service) {
        raw = flb_cf_section_property_get_string(cf, cf->service, name);
    }
    if (raw) {
        value = flb_env_var_translate(config->env, raw);
        flb_sds_destroy(raw);
    }
    if (value && flb_sds_len(value) == 0) {
        flb_sds_destroy(value);
        value = NULL;
    }

    return value;
}

static const char *rejected_path(struct flb_config *config)
{
    return config->storage_rejected_path ? config->storage_rejected_path : "rejected";
}

static struct flb_output_split_glue_store *store_create(struct flb_config *config)
{
    struct cio_ctx *cio = config->cio;
    struct flb_output_split_glue_store *store;
    flb_sds_t keep = service_key(config, "storage.keep.rejected");
    flb_sds_t limit = service_key(config, "storage.rejected.limit");
    struct flb_output_split_glue_storage keys = {
        .path = config->storage_path,
        .rejected_path = rejected_path(config),
        .rejected_limit = limit,
        .keep_rejected = config->storage_keep_rejected == FLB_TRUE,
        .keep_rejected_is_set = keep != NULL,
        .full_sync = (cio->options.flags & CIO_FULL_SYNC) != 0
    };

#if FLB_VERSION_MAJOR >= 5
    /* A program may have set it without a configuration file. */
    if (!limit && config->storage_rejected_limit && *config->storage_rejected_limit) {
        keys.rejected_limit = config->storage_rejected_limit;
    }
#endif

    store = flb_output_split_glue_store_create(&keys);
    flb_sds_destroy(keep);
    flb_sds_destroy(limit);

    return store;
}

static int output_add(struct flb_output_split_glue_store *store,
                      struct flb_output_instance *ins)
{
    size_t i;
    size_t count;
    char port[16];
    struct flb_kv *kv;
    struct mk_list *head;
    struct flb_output_split_glue_setting *settings;
    const struct flb_output_split_glue_setting fields[] = {
        { "name", ins->p->name },
        { "host", ins->host.name },
        { "port", port },
        { "address", ins->host.address },
#ifdef FLB_HAVE_TLS
        { "tls.vhost", ins->tls_vhost },
        { "tls.crt_file", ins->tls_crt_file },
#endif
    };
    struct mk_list *lists[] = {
        &ins->properties,
#if FLB_VERSION_MAJOR >= 5
        &ins->oauth2_properties,
#endif
    };

    snprintf(port, sizeof(port), "%d", ins->host.port);

    count = 0;
    for (i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
        count += mk_list_size(lists[i]);
    }
    settings = flb_malloc(sizeof(fields) + count * sizeof(fields[0]));
    if (!settings) {
        flb_errno();
        return -1;
    }

    memcpy(settings, fields, sizeof(fields));
    count = sizeof(fields) / sizeof(fields[0]);
    for (i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
        mk_list_foreach(head, lists[i]) {
            kv = mk_list_entry(head, struct flb_kv, _head);
            settings[count].name = kv->key;
            settings[count++].value = kv->val;
        }
    }

    flb_output_split_glue_store_add_output(store, ins->id, flb_output_name(ins),
                                           settings, count);
    flb_free(settings);

    return 0;
}

/*
 * The backlog input deletes a chunk that has no tag, as those in the rejected
 * folder do not. It spares them only from v5.0, and while they are being kept.
 */
static void rejected_chunks_hide(struct flb_config *config)
{
    struct cio_stream *stream = cio_stream_get(config->cio, rejected_path(config));

    if (stream && (FLB_VERSION_MAJOR < 5 || config->storage_keep_rejected != FLB_TRUE)) {
        cio_chunk_close_stream(stream);
    }
}

/* The engine calls this once, with its outputs ready and nothing flushed yet. */
int flb_split_router_io_set(struct flb_config *config)
{
    struct mk_list *head;
    struct open_store *open;

    if (!config->storage_path) {
        return flb_router_io_set(config);
    }

    open = flb_calloc(1, sizeof(struct open_store));
    if (!open) {
        flb_errno();
        return -1;
    }
    open->config = config;
    open->store = store_create(config);

    pthread_mutex_lock(&lock);
    mk_list_add(&open->_head, &stores);
    pthread_mutex_unlock(&lock);

    mk_list_foreach(head, &config->outputs) {
        if (!open->store ||
            output_add(open->store,
                       mk_list_entry(head, struct flb_output_instance, _head)) != 0) {
            return -1;
        }
    }
    rejected_chunks_hide(config);

    return flb_router_io_set(config);
}

void flb_split_storage_destroy(struct flb_config *config)
{
    struct open_store *open = find(config);

    if (open) {
        pthread_mutex_lock(&lock);
        mk_list_del(&open->_head);
        pthread_mutex_unlock(&lock);

        flb_output_split_glue_store_destroy(open->store);
        flb_free(open);
    }

    flb_storage_destroy(config);
}

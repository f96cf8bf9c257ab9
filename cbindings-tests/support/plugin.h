/*
 * An output plugin and its destination in one. On every flush it checks what always holds:
 * each request is a well-formed chunk, one body is alive at a time and is freed once, no ceiling
 * is exceeded, and the stats agree with what the destination saw.
 */

#ifndef PLUGIN_H
#define PLUGIN_H

#include <flb_output_split.h>

#include "check.h"
#include "chunk.h"
#include "log.h"

/* As in Fluent Bit. */
#define FLB_ERROR 0
#define FLB_OK    1
#define FLB_RETRY 2

/* From a hook: do what would be done without it. */
#define AS_USUAL (-100)

#define MAX_RECORDS 20000

struct plugin;
typedef int (*plugin_hook)(struct plugin *plugin, struct flb_output_split_body *body);

struct plugin {
    /* What a test sets. A body's size is that of its msgpack and the envelope. */
    struct chunk chunk;
    struct flb_output_split_options opts;
    struct flb_output_instance *ins;
    size_t envelope;
    size_t limit;          /* the destination refuses larger bodies; 0 for none */
    plugin_hook on_format; /* runs once the body is filled in */
    plugin_hook on_send;   /* gives the outcome */
    size_t setting;        /* for a hook's own use */

    /* The body that is alive, or else the last one. */
    int alive;
    const char *data;
    struct record *records;
    size_t record_count;

    /* Since plugin_forget(). */
    struct seen {
        size_t formats;
        size_t requests;
        size_t refusals;
        size_t uploaded; /* bytes */
        size_t accepted; /* bytes */
        size_t largest;  /* body uploaded */
        size_t stored;   /* records */
        size_t out_of_order;
        struct record last_truncated;
        size_t next_id[128];              /* by key */
        unsigned char times[MAX_RECORDS]; /* that each record was stored */
    } seen;

    struct flb_output_split_stats stats;
};

/* Has the default options, and a chunk of `records` records of `size` bytes each. */
struct plugin *plugin_create(size_t records, size_t size);

/* Gives it a state and a chunk id. */
void plugin_remember(struct plugin *plugin);

int plugin_flush(struct plugin *plugin);
void plugin_forget(struct plugin *plugin);
void plugin_destroy(struct plugin *plugin);

/* Whether the body that is alive holds this record. */
int plugin_holds(const struct plugin *plugin, size_t id);

/* How many of the records from `first` up to `end` were stored. None may have been twice. */
size_t plugin_stored(const struct plugin *plugin, size_t first, size_t end);

/*
 * Checks that all records but `missing` of them were stored, once and in order. One that was
 * truncated may have been held first, and so come late.
 */
#define CHECK_DELIVERED(plugin, missing)                                   \
    do {                                                                   \
        CHECK_THAT(plugin_stored(plugin, 0, (plugin)->chunk.records), ==,  \
                   (plugin)->chunk.records - (missing));                   \
        CHECK_THAT((plugin)->seen.out_of_order, <=,                        \
                   (plugin)->seen.last_truncated.truncated);               \
    } while (0)

/* The callbacks, for tests that call the library themselves. */
int plugin_format(void *ctx, const char *data, size_t size, struct flb_output_split_body *body);
int plugin_send(void *ctx, struct flb_output_split_body *body);
void plugin_free(void *ctx, struct flb_output_split_body *body);
int plugin_partition(void *ctx, const char *record, size_t size,
                     const char **key, size_t *key_size);

#endif

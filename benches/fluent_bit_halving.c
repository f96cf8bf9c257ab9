/*
 * The baseline of benches/fluent_bit.py, preloaded in place of the library's flush: send the whole
 * chunk, and on "too large" halve it by record count and send each half the same way. It sends one
 * request at a time, remembers nothing between chunks, and knows nothing of groups.
 *
 * The glue takes only the library's own requests. So each range gets a real flush with no state,
 * whose first request is the whole of it.
 */

#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdlib.h>

#include <msgpack.h>

#include <flb_output_split_glue.h>

#define REAL(name) ((__typeof__(flb_output_split_##name) *) dlsym(RTLD_NEXT, "flb_output_split_" #name))

#define MAX_DEPTH 64

struct range {
    const char *data;
    size_t size;
};

struct halving {
    struct range waiting[MAX_DEPTH];
    size_t count;
    struct flb_output_split_flush *current;
    struct flb_output_split_stats stats;
};

/* The offset at which the first `records` records end */
static size_t skip_records(const char *data, size_t size, size_t records)
{
    size_t offset = 0;
    msgpack_unpacked record;

    msgpack_unpacked_init(&record);
    while (records-- > 0) {
        msgpack_unpack_next(&record, data, size, &offset);
    }
    msgpack_unpacked_destroy(&record);

    return offset;
}

struct flb_output_split_flush *flb_output_split_flush_create(
    struct flb_output_instance *ins, const char *data, size_t size,
    const struct flb_output_split_options *opts, void *plugin_ctx)
{
    struct halving *self = calloc(1, sizeof(struct halving));

    (void) ins, (void) opts, (void) plugin_ctx;

    if (self != NULL) {
        self->waiting[self->count++] = (struct range) {data, size};
    }
    return (struct flb_output_split_flush *) self;
}

int flb_output_split_flush_next(struct flb_output_split_flush *flush,
                                struct flb_output_split_request **request)
{
    struct range range;
    struct halving *self = (struct halving *) flush;

    if (self->current != NULL) {
        return FLB_OUTPUT_SPLIT_STEP_WAIT;
    }
    if (self->count == 0) {
        return FLB_OUTPUT_SPLIT_STEP_DONE;
    }
    range = self->waiting[--self->count];
    self->current = REAL(flush_create)(NULL, range.data, range.size, NULL, NULL);

    return REAL(flush_next)(self->current, request);
}

int flb_output_split_glue_request_body(const struct flb_output_split_flush *flush,
                                       struct flb_output_split_request *request, size_t *entries)
{
    return REAL(glue_request_body)(((const struct halving *) flush)->current, request, entries);
}

int flb_output_split_glue_conclude(const struct flb_output_split_flush *flush,
                                   struct flb_output_split_request *request,
                                   const struct flb_output_split_glue_seen *seen, size_t *resent)
{
    return REAL(glue_conclude)(((const struct halving *) flush)->current, request, seen, resent);
}

void flb_output_split_flush_answer(struct flb_output_split_flush *flush,
                                   struct flb_output_split_request *request, int outcome)
{
    size_t middle;
    size_t records = request->body.records;
    struct halving *self = (struct halving *) flush;

    self->stats.requests++;
    if (outcome == FLB_OUTPUT_SPLIT_SENT) {
        self->stats.records_sent += records;
    }
    else if (outcome == FLB_OUTPUT_SPLIT_TOO_LARGE && records > 1) {
        middle = skip_records(request->data, request->size, records / 2);
        self->stats.splits++;
        self->waiting[self->count++] = (struct range) {request->data + middle, request->size - middle};
        self->waiting[self->count++] = (struct range) {request->data, middle};
    }
    else {
        self->stats.records_failed += records;
    }

    REAL(flush_destroy)(self->current);
    self->current = NULL;
}

int flb_output_split_flush_finish(struct flb_output_split_flush *flush,
                                  struct flb_output_split_stats *stats)
{
    *stats = ((struct halving *) flush)->stats;

    return stats->records_failed > 0 ? FLB_OUTPUT_SPLIT_FLUSH_ERROR : FLB_OUTPUT_SPLIT_FLUSH_OK;
}

void flb_output_split_flush_destroy(struct flb_output_split_flush *flush)
{
    if (flush != NULL) {
        REAL(flush_destroy)(((struct halving *) flush)->current);
        free(flush);
    }
}

/* SPDX-License-Identifier: Apache-2.0 */

/* What only our own C calls. The rules of flb_output_split.h hold here too. */

#ifndef FLB_OUTPUT_SPLIT_GLUE_H
#define FLB_OUTPUT_SPLIT_GLUE_H

/* Generated from src/ffi. To update: UPDATE_HEADER=1 cargo test --test header */

#include <stdbool.h>
#include <stdint.h>
#include <flb_output_split.h>

/**
 * A sample for `flb_msgpack_raw_to_json_sds`.
 */
#define FLB_OUTPUT_SPLIT_GLUE_SAMPLE_VALUE 0

/**
 * A sample for `flb_pack_msgpack_to_json_format`.
 */
#define FLB_OUTPUT_SPLIT_GLUE_SAMPLE_RECORDS 1

/**
 * A sample for the log event decoder, and for the functions that take what it unpacks.
 */
#define FLB_OUTPUT_SPLIT_GLUE_SAMPLE_DECODER 2

/**
 * Awaited: that another flush finds out what the destination takes.
 */
#define FLB_OUTPUT_SPLIT_GLUE_AWAIT_LIMIT 0

/**
 * Awaited: that a connection is free.
 */
#define FLB_OUTPUT_SPLIT_GLUE_AWAIT_CONNECTION 1

/**
 * Format: spans in OTLP.
 */
#define FLB_OUTPUT_SPLIT_GLUE_OTLP_TRACES 1

/**
 * Format: data points in OTLP.
 */
#define FLB_OUTPUT_SPLIT_GLUE_OTLP_METRICS 2

/**
 * Format: series in Prometheus's remote write.
 */
#define FLB_OUTPUT_SPLIT_GLUE_REMOTE_WRITE 3

/**
 * Format: InfluxDB's line protocol.
 */
#define FLB_OUTPUT_SPLIT_GLUE_LINES 4

/**
 * From flb_output_split_glue_store_addressee(): the chunk is not a requeued dead letter.
 */
#define FLB_OUTPUT_SPLIT_GLUE_ANY_OUTPUT -1

/**
 * From flb_output_split_glue_store_addressee(): the letter's output is not configured.
 */
#define FLB_OUTPUT_SPLIT_GLUE_NO_OUTPUT -2

/**
 * What a plugin has encoded of a chunk so far. Its functions take NULL for a lack of memory.
 */
struct flb_output_split_glue_encoding;

/**
 * Entries by a number and a name, whose letter case does not count.
 */
struct flb_output_split_glue_index;

/**
 * The unfinished chunks of one output whose series have to arrive in time order.
 */
struct flb_output_split_glue_queue;

/**
 * One configuration's `storage.path`. Once its outputs are added, any thread may use it.
 */
struct flb_output_split_glue_store;

/**
 * What to do about a reply.
 */
struct flb_output_split_glue_heard {
    /**
     * As `flb_output_split_destination_classify` returns it.
     */
    int classified;
    /**
     * Whether a failure is ours to deal with, so that the plugin is not to report it.
     */
    bool is_ours;
    /**
     * Whether its connection is not to be used again.
     */
    bool closes;
    /**
     * Whether the idle connections are not to be used either.
     */
    bool closes_idle;
    /**
     * A short reply that says the same to the plugin, or NULL.
     */
    const char *abridged;
};

/**
 * What a stock plugin has done with one request's records. It starts zeroed.
 */
struct flb_output_split_glue_seen {
    /**
     * What it returned.
     */
    int result;
    /**
     * The HTTP requests that it made, or would have made had we let it.
     */
    size_t requests;
    bool withheld;
    /**
     * Whether it has made a body, so that it is to decode no more records.
     */
    bool formatted;
    /**
     * Whether its decoder has reached the end of the records.
     */
    bool exhausted;
    /**
     * Whether it has gone back for more after making a body, and from where.
     */
    bool stopped;
    size_t stop_offset;
    /**
     * The records in its body, or 0 if that is not known.
     */
    size_t entries;
};

/**
 * Gives `size` bytes of `zone` that are aligned for objects, or NULL.
 */
typedef void *(*flb_output_split_glue_zone_cb)(void *zone, size_t size);

/**
 * Appends to `result` what a sample comes out as, from our function or from the host's.
 */
typedef void (*flb_output_split_glue_sample_cb)(int kind,
                                                const char *data,
                                                size_t size,
                                                const struct flb_output_split_json_options *opts,
                                                bool ours,
                                                struct flb_output_split_buffer *result);

/**
 * The circumstances of one attempt.
 */
struct flb_output_split_glue_situation {
    /**
     * The instance's own: negative for no limit, and 0 for no retries.
     */
    int retry_limit;
    /**
     * 0 for no limit.
     */
    int max_worker_connections;
    bool is_shutting_down;
    bool is_on_disk;
    bool is_redeliverable;
    bool is_synchronous;
};

/**
 * The records that a result is about, for the engine to count, and the others.
 */
struct flb_output_split_glue_counts {
    size_t of_result;
    size_t sent;
    size_t dropped;
};

/**
 * Take the next of `arguments` as a string, and as an `unsigned long`.
 */
struct flb_output_split_glue_arguments {
    const char *(*text)(void *arguments);
    uint64_t (*number)(void *arguments);
    void *arguments;
};

/**
 * The remote write encoder's rule for stale samples, with times in nanoseconds.
 */
struct flb_output_split_glue_staleness {
    uint64_t now;
    uint64_t max_age;
    bool drops_future;
};

/**
 * A chunk's wait for its turn. It starts zeroed, but for `grace`.
 */
struct flb_output_split_glue_wait {
    /**
     * The service's, in seconds. Negative for ever.
     */
    int grace;
    /**
     * The caller adds the time that each sleep really takes.
     */
    uint64_t ns;
    bool is_stopping;
};

/**
 * The service's `storage.*` keys. One that is not set is NULL or false.
 */
struct flb_output_split_glue_storage {
    const char *path;
    const char *rejected_path;
    const char *rejected_limit;
    bool keep_rejected;
    /**
     * Whether `storage.keep.rejected` is there at all.
     */
    bool keep_rejected_is_set;
    bool full_sync;
};

/**
 * One of an output's keys.
 */
struct flb_output_split_glue_setting {
    const char *name;
    const char *value;
};

/**
 * The chunk of a flush, as it was before the output's processors.
 */
struct flb_output_split_glue_chunk {
    const char *name;
    /**
     * NULL for a chunk in memory.
     */
    const char *stream;
    const char *tag;
    const char *data;
    size_t size;
    bool is_metrics;
    bool is_traces;
    bool is_processed;
    bool is_backlog;
};

/**
 * A chunk file that is up.
 */
struct flb_output_split_glue_file {
    const char *stream;
    const char *name;
    const char *metadata;
    size_t metadata_size;
    const char *data;
    size_t size;
};

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Reads the reply to the request for `body`, and leaves what it says there.
 */
struct flb_output_split_glue_heard flb_output_split_glue_hear(const struct flb_output_split_destination *destination,
                                                              const struct flb_output_split_reply *reply,
                                                              struct flb_output_split_body *body,
                                                              bool inquiry);

/**
 * Whether the plugin may send a body of `size` bytes, which were `raw_size` or 0 before compression.
 */
bool flb_output_split_glue_admit(struct flb_output_split_glue_seen *seen,
                                 struct flb_output_split_body *body,
                                 size_t size,
                                 size_t raw_size);

/**
 * Returns the outcome of a request that a stock plugin has had, and adds to `resent` the records
 * that it stored and will send again.
 */
int flb_output_split_glue_conclude(const struct flb_output_split_flush *flush,
                                   struct flb_output_split_request *request,
                                   const struct flb_output_split_glue_seen *seen,
                                   size_t *resent);

/**
 * The room that the JSON encoders start with, for this many bytes of msgpack.
 */
size_t flb_output_split_glue_json_size(size_t size);

/**
 * The number of records, or -1 if `data` has anything else, such as a group's marker.
 */
int flb_output_split_glue_count(const char *data, size_t size, bool signed_seconds);

/**
 * As `flb_output_split_json_value`, for a value that is unpacked. `size` is a guess at the JSON's.
 */
int flb_output_split_glue_json_object(const void *object,
                                      size_t size,
                                      const struct flb_output_split_json_options *opts,
                                      struct flb_output_split_buffer *buffer);

/**
 * Appends `text` as `flb_utils_write_str` escapes it, without quotes.
 */
int flb_output_split_glue_json_text(const char *text,
                                    size_t size,
                                    const struct flb_output_split_json_options *opts,
                                    struct flb_output_split_buffer *buffer);

/**
 * Appends what `msgpack_pack_object` would.
 */
int flb_output_split_glue_pack_object(const void *object, struct flb_output_split_buffer *buffer);

/**
 * Appends the fields of an OTLP `AnyValue` or, if `object` is a `msgpack_object_kv` as `has_key`
 * says, those of a `KeyValue`.
 */
int flb_output_split_glue_otlp(const void *object,
                               bool has_key,
                               struct flb_output_split_buffer *buffer);

/**
 * Unpacks the value that `data` starts with as `msgpack_unpack_next` would, and returns its size.
 * It asks for about `batch` bytes at a time. 0 means that it is malformed or there is no memory.
 */
size_t flb_output_split_glue_unpack(const char *data,
                                    size_t size,
                                    void *object,
                                    flb_output_split_glue_zone_cb zone_cb,
                                    void *zone,
                                    size_t batch);

/**
 * Sets `opts` so that our bytes are the host's, and returns NULL. Or it names what differs.
 */
const char *flb_output_split_glue_probe(flb_output_split_glue_sample_cb sample_cb,
                                        bool signed_seconds,
                                        struct flb_output_split_json_options *opts);

/**
 * Fits an attempt's options to its circumstances.
 */
void flb_output_split_glue_situate(struct flb_output_split_options *opts,
                                   const struct flb_output_split_glue_situation *situation);

/**
 * Divides an attempt's records between the engine's counting and ours.
 */
struct flb_output_split_glue_counts flb_output_split_glue_account(int result,
                                                                  const struct flb_output_split_stats *stats);

/**
 * What the engine's count of a chunk's attempts is to be after a retry, or -1 to let it count this
 * one. `before` is -1 if the chunk has had no retry.
 */
int flb_output_split_glue_attempts_after(const struct flb_output_split_stats *stats,
                                         int before,
                                         bool can_be_left);

/**
 * The result for a user who wants a whole chunk retried if only some of its tenants fail.
 */
int flb_output_split_glue_retry_all(int result, struct flb_output_split_stats *stats);

/**
 * Whether a request that took these nanoseconds, and as many of its thread's CPU, was `near`.
 */
bool flb_output_split_glue_is_near(uint64_t elapsed, uint64_t cpu);

/**
 * Returns the milliseconds to sleep next and adds them to `slept_ms`, or 0 to wait no longer.
 */
int flb_output_split_glue_nap(int awaited, uint32_t *slept_ms);

struct flb_output_split_glue_index *flb_output_split_glue_index_create(void);

void flb_output_split_glue_index_destroy(struct flb_output_split_glue_index *index);

/**
 * Returns false if there is no memory.
 */
bool flb_output_split_glue_index_add(struct flb_output_split_glue_index *index,
                                     uint64_t number,
                                     const char *name,
                                     size_t size,
                                     void *entry);

/**
 * The first entry that may match, for the caller to compare. With NULL, none does.
 */
void *flb_output_split_glue_index_first(const struct flb_output_split_glue_index *index,
                                        uint64_t number,
                                        const char *name,
                                        size_t size);

/**
 * As `vsnprintf`, or returns -1 and writes nothing if that has to do it.
 */
int flb_output_split_glue_print(char *text,
                                size_t room,
                                const char *format,
                                const struct flb_output_split_glue_arguments *arguments);

/**
 * Forgets what was read from the reply to `body`, so that only the plugin's outcome counts. This
 * is for a refusal that the plugin knows to be no record's fault, such as a missing role.
 */
void flb_output_split_glue_forget_reply(struct flb_output_split_body *body);

struct flb_output_split_glue_encoding *flb_output_split_glue_encoding_create(void);

void flb_output_split_glue_encoding_destroy(struct flb_output_split_glue_encoding *encoding);

void flb_output_split_glue_encoding_append(struct flb_output_split_glue_encoding *encoding,
                                           const char *data,
                                           size_t size);

/**
 * The export at this offset of the chunk could not be decoded or encoded.
 */
void flb_output_split_glue_encoding_lose(struct flb_output_split_glue_encoding *encoding,
                                         size_t offset);

/**
 * The plugin has come to another log record or, with `is_line`, writes a line for the last.
 */
void flb_output_split_glue_encoding_note(struct flb_output_split_glue_encoding *encoding,
                                         bool is_line);

/**
 * As `flb_output_split_flush_create`, for the units of `encoding`, which is left empty.
 */
struct flb_output_split_flush *flb_output_split_glue_flush_create(struct flb_output_instance *ins,
                                                                  struct flb_output_split_glue_encoding *encoding,
                                                                  int format,
                                                                  const struct flb_output_split_glue_staleness *staleness,
                                                                  const struct flb_output_split_options *opts);

/**
 * Gives a flush of logs the lines of its whole chunk, unless they are not those of its records.
 */
void flb_output_split_glue_flush_lines(struct flb_output_split_flush *flush,
                                       struct flb_output_split_glue_encoding *encoding);

/**
 * Makes the data of `request` its body, if that is encoded already. Returns 1 if so, and sets
 * `entries` to the units that have something to send; 0 if the data is still a chunk of logs; and
 * -1 if there is no memory.
 */
int flb_output_split_glue_request_body(const struct flb_output_split_flush *flush,
                                       struct flb_output_split_request *request,
                                       size_t *entries);

struct flb_output_split_glue_queue *flb_output_split_glue_queue_create(void);

void flb_output_split_glue_queue_destroy(struct flb_output_split_glue_queue *queue);

/**
 * The engine dispatches the chunk with this name. Without the memory, it goes out of turn.
 */
void flb_output_split_glue_queue_join(const struct flb_output_split_glue_queue *queue,
                                      const char *chunk);

/**
 * The chunk with this name is delivered or given up.
 */
void flb_output_split_glue_queue_leave(const struct flb_output_split_glue_queue *queue,
                                       const char *chunk);

/**
 * Returns 0 if the chunk of `flush` may be sent, or else the milliseconds until it asks again.
 */
int flb_output_split_glue_queue_turn(const struct flb_output_split_glue_queue *queue,
                                     const char *chunk,
                                     const struct flb_output_split_flush *flush,
                                     struct flb_output_split_glue_wait *wait,
                                     bool is_stopping);

/**
 * Whether one of an output's keys is ours, and does nothing for a signal that is cut or is not.
 */
bool flb_output_split_glue_key_is_in_vain(const char *key, const char *value, bool is_cut);

/**
 * Returns NULL if there is no memory.
 */
struct flb_output_split_glue_store *flb_output_split_glue_store_create(const struct flb_output_split_glue_storage *keys);

/**
 * No flush may still be running.
 */
void flb_output_split_glue_store_destroy(struct flb_output_split_glue_store *store);

/**
 * `settings` are all that may choose where the output sends. Those with a NULL value are left out.
 */
void flb_output_split_glue_store_add_output(struct flb_output_split_glue_store *store,
                                            int id,
                                            const char *name,
                                            const struct flb_output_split_glue_setting *settings,
                                            size_t count);

/**
 * Returns the `keeper` for a flush's options, or NULL if there is no memory. The store and the
 * chunk's strings must outlast it, and the chunk's data its flush.
 */
void *flb_output_split_glue_attempt_create(const struct flb_output_split_glue_store *store,
                                           int id,
                                           const struct flb_output_split_glue_chunk *chunk,
                                           int retry_limit);

/**
 * Call before the flush starts, if its retries send the settled records again.
 */
void flb_output_split_glue_attempt_forgo_journal(void *keeper);

/**
 * Whether the attempt keeps all that it has not delivered.
 */
bool flb_output_split_glue_attempt_keeps_all(void *keeper);

/**
 * Whether the journal needs no flb_output_split_glue_store_finish() after this attempt.
 */
bool flb_output_split_glue_attempt_has_journaled_all(void *keeper);

/**
 * The engine will not retry, so what the attempt left pending becomes a dead letter.
 */
void flb_output_split_glue_attempt_give_up(void *keeper, struct flb_output_instance *ins);

/**
 * Frees a `keeper`, after its flush.
 */
void flb_output_split_glue_attempt_destroy(void *keeper);

/**
 * Notes that the engine is done with `file` for one output. A failure only costs duplicates.
 */
void flb_output_split_glue_store_finish(const struct flb_output_split_glue_store *store,
                                        int id,
                                        const struct flb_output_split_glue_file *file);

/**
 * Whether an earlier run noted that.
 */
bool flb_output_split_glue_store_has_finished(const struct flb_output_split_glue_store *store,
                                              int id,
                                              const struct flb_output_split_glue_file *file);

/**
 * The id of the only output that may have `file`, or else _ANY_OUTPUT or _NO_OUTPUT.
 */
int flb_output_split_glue_store_addressee(const struct flb_output_split_glue_store *store,
                                          const struct flb_output_split_glue_file *file);

/**
 * Whether `file` is a requeued dead letter that has been through its output's processors.
 */
bool flb_output_split_glue_is_processed(const struct flb_output_split_glue_file *file);

/**
 * Removes the journal of a chunk that has been deleted.
 */
void flb_output_split_glue_journal_remove(const char *root, const char *stream, const char *name);

/**
 * Whether a stopping engine leaves a chunk on disk for the next start, rather than retry it.
 * `attempts` and `retry_limit` are the engine's.
 */
bool flb_output_split_glue_leaves_chunk(int attempts, int retry_limit, bool is_reload);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FLB_OUTPUT_SPLIT_GLUE_H */

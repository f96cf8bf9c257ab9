/*
 * flb_output_split: sends a Fluent Bit log chunk as requests that fit.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Start at flb_output_split_send(). These rules hold throughout.
 *
 * Outcomes and results.  Callbacks return *outcomes* (FLB_OUTPUT_SPLIT_SENT is 0).
 *   flb_output_split_send() returns a *result*, Fluent Bit's own FLB_ERROR (0), FLB_OK (1) or
 *   FLB_RETRY (2). The numbers overlap and mean different things: never pass one for the other.
 *
 * Pointers.  Each is NULL or valid for the whole call, and none is kept after it unless the
 *   function says so. Where NULL makes no sense the call fails or does nothing. Strings end in NUL
 *   unless they come with a size.
 *
 * Ownership.  What a _create function returns is freed by its _destroy, once. Everything else
 *   stays with whoever allocated it.
 *
 * Threads and coroutines.  Callbacks run on the caller's stack, and any of them may switch to
 *   another flush: no lock or thread-local is held across one, and nothing recurses.
 *
 * Growth.  Structs keep their size; new fields take the place of reserved ones, and 0 in a new
 *   field means what it did before.
 */

#ifndef FLB_OUTPUT_SPLIT_H
#define FLB_OUTPUT_SPLIT_H

/* Generated from src/ffi. To update: UPDATE_HEADER=1 cargo test --test header */

#include <stddef.h>

/**
 * Event: a request of `size` bytes was made, with this `outcome`.
 */
#define FLB_OUTPUT_SPLIT_EVENT_REQUEST 0

/**
 * Event: a record is oversized. `data` and `size` are a chunk of it alone, with its group.
 */
#define FLB_OUTPUT_SPLIT_EVENT_OVERSIZED 1

/**
 * Event: the learned limit is now `size`, `raw_size` and `records`, each 0 for none.
 */
#define FLB_OUTPUT_SPLIT_EVENT_LIMIT 2

/**
 * Outcome: the request was accepted.
 */
#define FLB_OUTPUT_SPLIT_SENT 0

/**
 * Outcome: refused for its size, by a 413 or the vendor's equivalent.
 */
#define FLB_OUTPUT_SPLIT_TOO_LARGE 1

/**
 * Outcome: a passing fault. The flush stops, and a retry resumes with these records.
 * From `format_cb` it is also the way to stop at shutdown, since no request follows.
 */
#define FLB_OUTPUT_SPLIT_RETRY 2

/**
 * Outcome: these records failed for good. The others are still sent.
 */
#define FLB_OUTPUT_SPLIT_ERROR 3

/**
 * Outcome: not sent, because the body exceeds its `max_size` or `max_raw_size`, or a ceiling of
 * the plugin's own. Several records are cut smaller; a single one is oversized.
 */
#define FLB_OUTPUT_SPLIT_WITHHELD 4

/**
 * Outcome: a failure that size may explain, such as a reset in mid-upload. Smaller requests
 * are tried, but no record is ever dropped for it.
 */
#define FLB_OUTPUT_SPLIT_TRY_SMALLER 5

/**
 * Outcome: these records need a retry, but the destination is up, so the others are still sent.
 */
#define FLB_OUTPUT_SPLIT_RETRY_LATER 6

/**
 * Outcome: nothing was stored, because of some record that the reply does not name. The range is
 * halved until each such record stands alone, and only those fail.
 */
#define FLB_OUTPUT_SPLIT_INVALID 7

/**
 * Not an outcome: the classifier does not know the reply, and the plugin must judge it.
 */
#define FLB_OUTPUT_SPLIT_UNKNOWN -1

/**
 * Result, equal to Fluent Bit's `FLB_ERROR`: some records failed, and the others were sent.
 */
#define FLB_OUTPUT_SPLIT_FLUSH_ERROR 0

/**
 * Result, equal to Fluent Bit's `FLB_OK`: each record was sent, or dropped for its own fault.
 */
#define FLB_OUTPUT_SPLIT_FLUSH_OK 1

/**
 * Result, equal to Fluent Bit's `FLB_RETRY`: some records are still to be sent.
 */
#define FLB_OUTPUT_SPLIT_FLUSH_RETRY 2

/**
 * Reply flag: the whole request was written. Without a status, the reply may then have been lost.
 */
#define FLB_OUTPUT_SPLIT_REPLY_UPLOADED 1

/**
 * Reply flag: time ran out, while sending or while waiting.
 */
#define FLB_OUTPUT_SPLIT_REPLY_TIMED_OUT 2

/**
 * Reply flag: the connection had been used for an earlier request.
 */
#define FLB_OUTPUT_SPLIT_REPLY_REUSED 4

/**
 * Reply flag: there was more of the reply than was read.
 */
#define FLB_OUTPUT_SPLIT_REPLY_INCOMPLETE 8

/**
 * Step: send the request, and ask again. There is no need to wait for its answer first.
 */
#define FLB_OUTPUT_SPLIT_STEP_SEND 1

/**
 * Step: ask again once one of the outstanding requests has been answered.
 */
#define FLB_OUTPUT_SPLIT_STEP_WAIT 2

/**
 * Step: nothing is outstanding, and nothing more is to be sent in this attempt.
 */
#define FLB_OUTPUT_SPLIT_STEP_DONE 0

/**
 * Flag: a failure that no rule explains gets the plugin's verdict, and is not tried again with
 * fewer records.
 */
#define FLB_OUTPUT_SPLIT_NO_NARROWING 1

/**
 * Flag: no record may be stored before an earlier one of its key that is still to be sent.
 */
#define FLB_OUTPUT_SPLIT_ORDERED 2

/**
 * Flag: the host is stopping and waits for this chunk, so no record waits for evidence against it.
 */
#define FLB_OUTPUT_SPLIT_CLOSING 4

/**
 * Flag: without a `chunk_id`, a retried chunk is known by its tag and bytes.
 */
#define FLB_OUTPUT_SPLIT_RESUME_UNNAMED 8

/**
 * Flag: a reply that denies access, such as a 401, 403 or 404, is always a passing fault. This
 * suits records that their source keeps until they are delivered.
 */
#define FLB_OUTPUT_SPLIT_RETRY_DENIALS 16

/**
 * The version of this header, as 10000 * major + 100 * minor + patch.
 */
#define FLB_OUTPUT_SPLIT_VERSION 200

/**
 * Fluent Bit's output instance. The library only hands it back.
 */
struct flb_output_instance;

/**
 * A destination's limits and its ways to say "too large", with the user's `split_*` keys on top.
 * Once its keys are set, any thread may use it.
 */
struct flb_output_split_destination;

/**
 * One attempt at a chunk, for a caller that sends several requests at once. Only one call on it
 * may run at a time, but requests may be worked on meanwhile, on any thread.
 */
struct flb_output_split_flush;

/**
 * What gzip keeps from one body to the next. All of an output's threads may share one.
 */
struct flb_output_split_gzip;

/**
 * What one output instance has learned about its destination, and how far its retried chunks
 * have got. All its threads and interleaved flushes share one.
 */
struct flb_output_split_state;

/**
 * One request. It reaches `format_cb` zeroed, but for the fields that the library sets.
 */
struct flb_output_split_body {
    /**
     * The plugin's own: the library never reads it.
     */
    void *data;
    /**
     * Bytes on the wire. Set by `format_cb`, and corrected by a `send_cb` that compresses. Such a
     * plugin does best to leave it 0 until then, since `max_body_size` is checked before `send_cb`.
     */
    size_t size;
    /**
     * Bytes before compression, or 0 if the same.
     */
    size_t raw_size;
    /**
     * Set by the library. Either callback may lower it, to no less than 1, to end the request at
     * that record; the rest are offered again.
     */
    size_t records;
    /**
     * How many of `records` were left out or refused for good while the others were stored.
     * They count as dropped. If `format_cb` leaves out all of them, `send_cb` is not called.
     *
     * For "the first N were stored and the next is bad", set `records` to N + 1 and this to 1,
     * and return `FLB_OUTPUT_SPLIT_SENT`.
     */
    size_t rejected;
    /**
     * The limit in bytes, if a refusal names it. It is used at once. With
     * `FLB_OUTPUT_SPLIT_WITHHELD` it is the plugin's own ceiling on this one record.
     */
    size_t limit;
    /**
     * Set by the library, 0 for none. A `send_cb` that corrects `size` to more than this returns
     * `FLB_OUTPUT_SPLIT_WITHHELD` instead of sending.
     */
    size_t max_size;
    /**
     * The same for `raw_size`.
     */
    size_t max_raw_size;
    /**
     * Set by the library: the key that `partition_cb` gave these records. Not NUL-terminated.
     */
    const char *key;
    /**
     * The bytes in `key`.
     */
    size_t key_size;
    /**
     * The library's own.
     */
    void *verdict;
    /**
     * Leave as it is.
     */
    size_t reserved[3];
};

/**
 * Gives the key, such as a tenant or topic, of one msgpack record. The key need only stay valid
 * until the next callback. Returns 0, or anything else to make the flush a retry.
 *
 * A request then holds records of one key, in their order, and `FLB_OUTPUT_SPLIT_RETRY` from
 * `send_cb` stops only that key's records.
 */
typedef int (*flb_output_split_partition_cb)(void *plugin_ctx,
                                             const char *record,
                                             size_t size,
                                             const char **key,
                                             size_t *key_size);

/**
 * Something that the host may want to count or keep. Fields that its type does not name are 0.
 */
struct flb_output_split_event {
    /**
     * One of `FLB_OUTPUT_SPLIT_EVENT_*`. Ignore any other.
     */
    int kind;
    /**
     * An outcome.
     */
    int outcome;
    /**
     * A chunk.
     */
    const char *data;
    /**
     * Bytes.
     */
    size_t size;
    /**
     * Bytes before compression.
     */
    size_t raw_size;
    /**
     * Records.
     */
    size_t records;
    /**
     * Unused.
     */
    size_t reserved[3];
};

/**
 * Hears of an event, which is valid for the call.
 */
typedef void (*flb_output_split_event_cb)(void *event_ctx,
                                          const struct flb_output_split_event *event);

/**
 * Called while another flush finds out what the destination takes, so that a backlog of chunks
 * need not all be refused. Yields for a moment and returns 1, or returns 0 to go ahead now.
 * It must return 0 in the end.
 */
typedef int (*flb_output_split_wait_cb)(void *event_ctx);

/**
 * The settings of one flush. Start from `flb_output_split_options_init`.
 */
struct flb_output_split_options {
    /**
     * One for each output instance. Without it nothing is learned or resumed.
     */
    struct flb_output_split_state *state;
    /**
     * Names the chunk across attempts, so that a retry resumes where the last attempt stopped.
     * In Fluent Bit, `flb_input_chunk_get_name(out_flush->task->ic)`.
     */
    const char *chunk_id;
    /**
     * For log lines, and because chunks with one tag are expected to format and compress alike.
     */
    const char *tag;
    /**
     * The most halvings that refusals can force on a planned request: 16 by default. When they
     * run out, nothing is dropped and the result is a retry.
     */
    int max_depth;
    /**
     * On by default. If 0, an oversized record fails the chunk once the rest is sent.
     */
    int drop_oversized_record;
    /**
     * If not 0, an oversized record is first offered with its longest string shortened and with
     * the field `"split_truncated": true`.
     */
    int truncate_oversized_record;
    /**
     * Set for a host that reads a timestamp's seconds as signed: Fluent Bit before v5.1.
     */
    int signed_seconds;
    /**
     * A ceiling on a body's `size`, or 0. Nothing larger is sent, and a record that exceeds it
     * alone is oversized.
     */
    size_t max_body_size;
    /**
     * A ceiling on a body's `raw_size`, or 0.
     */
    size_t max_raw_size;
    /**
     * A ceiling on a body's `records`, or 0.
     */
    size_t max_records;
    /**
     * The destination's documented limit on `size`, or 0. It only places cuts: a record that
     * exceeds it alone is still offered.
     */
    size_t cut_body_size;
    /**
     * The same for `raw_size`.
     */
    size_t cut_raw_size;
    /**
     * The same for `records`.
     */
    size_t cut_records;
    /**
     * Optional.
     */
    flb_output_split_partition_cb partition_cb;
    /**
     * Optional.
     */
    flb_output_split_event_cb event_cb;
    /**
     * Optional.
     */
    flb_output_split_wait_cb wait_cb;
    /**
     * Passed to `event_cb` and `wait_cb`.
     */
    void *event_ctx;
    /**
     * For `flb_output_split_flush_next`: the most requests that the flushes of one `state` have out
     * at once, though each may have one. 0 stands for 64. With 1, records go in order.
     */
    size_t max_in_flight;
    /**
     * After how many attempts in a row without progress the host gives a chunk up, or 0 if it never
     * does or that is not known. With 1 there is no retry at all.
     */
    size_t max_attempts;
    /**
     * Any of the flags above, joined with `|`.
     */
    size_t flags;
    /**
     * Leave as it is. Inside Fluent Bit, it leads to the journal and dead letters.
     */
    void *keeper;
    /**
     * Leave as it is.
     */
    size_t reserved[3];
};

/**
 * What came back for a request. Zero it first.
 */
struct flb_output_split_reply {
    /**
     * The HTTP status, or 0 if none came.
     */
    int status;
    /**
     * The gRPC status, or 0 if none came.
     */
    int grpc_status;
    /**
     * The body or the gRPC message, or as much of it as was read.
     */
    const char *text;
    /**
     * The bytes in `text`.
     */
    size_t text_size;
    /**
     * Whether the connection was reset.
     */
    int reset;
    /**
     * Any of the reply flags, joined with `|`.
     */
    size_t flags;
    /**
     * The value of the `Retry-After` header, or NULL.
     */
    const char *retry_after;
    /**
     * The bytes in `retry_after`.
     */
    size_t retry_after_size;
    /**
     * Leave as it is.
     */
    size_t reserved[1];
};

/**
 * Which Fluent Bit's JSON to write. Start from `flb_output_split_json_options_init`.
 */
struct flb_output_split_json_options {
    /**
     * `config->json_escape_unicode`: on by default.
     */
    int escape_unicode;
    /**
     * `config->convert_nan_to_null`: off by default.
     */
    int nan_to_null;
    /**
     * On by default, for a host built with `FLB_SIMD`. If 0, every DEL character is escaped.
     */
    int simd;
    /**
     * Set for a host that reads a timestamp's seconds as signed: Fluent Bit before v5.1.
     */
    int signed_seconds;
    /**
     * For records, as `FLB_PACK_JSON_FORMAT_*`: 1 for an array, which is the default, 2 for a
     * stream, or 3 for lines.
     */
    int format;
    /**
     * For records, as `FLB_PACK_JSON_DATE_*`: 0 for `double`, which is the default, 1 for
     * `iso8601`, 2 for `epoch`, 3 for `java_sql_timestamp`, or 4 for `epoch_ms`.
     */
    int date_format;
    /**
     * The key for a record's time. By default it is NULL, and the time is left out.
     */
    const char *date_key;
    /**
     * The bytes in `date_key`.
     */
    size_t date_key_size;
    /**
     * Leave as it is.
     */
    size_t reserved[4];
};

/**
 * What an encoder appends to. Start it zeroed, and `free()` its `data` when you are done, even
 * after a failure. It grows by `realloc()`, and has the layout of a `msgpack_sbuffer`.
 *
 * Each encoder returns 0, or an outcome for `format_cb` to pass on: `FLB_OUTPUT_SPLIT_RETRY` if
 * there is no memory, and `FLB_OUTPUT_SPLIT_ERROR` for bad input. `size` is then as it was. The
 * input must not lie in the buffer.
 */
struct flb_output_split_buffer {
    /**
     * The bytes in `data`. A NUL that is not counted follows JSON.
     */
    size_t size;
    /**
     * NULL, or from `malloc()`.
     */
    char *data;
    /**
     * The bytes that `data` has room for.
     */
    size_t alloc;
};

/**
 * Some records to format and send. It belongs to its flush, and lasts until it is answered.
 */
struct flb_output_split_request {
    /**
     * A well-formed chunk that holds only this request's records.
     */
    const char *data;
    /**
     * The bytes in `data`.
     */
    size_t size;
    /**
     * To be filled in as by `format_cb` and `send_cb`. The library does not see its sizes before
     * it is sent, so compare them with `max_size` and `max_raw_size`.
     */
    struct flb_output_split_body body;
    /**
     * Set by the library if the request is meant to explain an earlier failure. It does best on a
     * new connection, and its own failure is nothing to log.
     */
    int inquiry;
    /**
     * Set this if the request spent more time computing than waiting. Fewer then go side by side.
     */
    int near;
    /**
     * Leave as it is.
     */
    size_t reserved[4];
};

/**
 * What one call did. Each record of the chunk is sent, dropped, failed, pending or resumed.
 */
struct flb_output_split_stats {
    /**
     * Requests made, refused ones included.
     */
    size_t requests;
    /**
     * Records that the destination stored, truncated ones included.
     */
    size_t records_sent;
    /**
     * Records that were oversized or `rejected`.
     */
    size_t records_dropped;
    /**
     * Records that were malformed, in a request that failed for good, or oversized while
     * `drop_oversized_record` is off.
     */
    size_t records_failed;
    /**
     * Records left for the next attempt.
     */
    size_t records_pending;
    /**
     * Records skipped because an earlier attempt settled them.
     */
    size_t records_resumed;
    /**
     * Records sent with a string shortened.
     */
    size_t records_truncated;
    /**
     * Records that an earlier attempt had settled, but the chunk changed and was started over.
     */
    size_t records_resent;
    /**
     * Cuts made in the chunk.
     */
    size_t splits;
    /**
     * Whether an earlier attempt at these same bytes was remembered.
     */
    int resumed;
    /**
     * Whether the result is a retry whose next attempt starts further on than this one did.
     */
    int progressed;
    /**
     * Whether the result is a retry that made no progress, but should not count against the chunk.
     */
    size_t waived;
    /**
     * The seconds that the destination asked us to wait before the retry, or 0.
     */
    size_t retry_after;
    /**
     * Unused.
     */
    size_t reserved[4];
};

/**
 * Takes one line, valid for the call. `level` is Fluent Bit's: 1 error, 2 warning, 3 information.
 */
typedef void (*flb_output_split_log_cb)(struct flb_output_instance *ins, int level, const char *line);

/**
 * Builds the request for `data`, a well-formed chunk that holds only this request's records and
 * stays valid until `free_cb` returns. Returns 0, or else `FLB_OUTPUT_SPLIT_RETRY` or
 * `FLB_OUTPUT_SPLIT_ERROR`, after which neither other callback is called for this body.
 */
typedef int (*flb_output_split_format_cb)(void *plugin_ctx,
                                          const char *data,
                                          size_t size,
                                          struct flb_output_split_body *body);

/**
 * Sends the body, and returns an outcome.
 */
typedef int (*flb_output_split_send_cb)(void *plugin_ctx, struct flb_output_split_body *body);

/**
 * Frees the body. Called once for each that was formatted, sent or not, before the next is.
 */
typedef void (*flb_output_split_free_cb)(void *plugin_ctx, struct flb_output_split_body *body);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Says that `count` records of an accepted request, from the one at position `first`, were not
 * stored: for good if `outcome` is `FLB_OUTPUT_SPLIT_ERROR`, and for now if it is
 * `FLB_OUTPUT_SPLIT_RETRY_LATER`. Call it in the order of the records, and then return
 * `FLB_OUTPUT_SPLIT_SENT`. Returns 0, or -1 for an invalid argument or a lack of memory.
 */
int flb_output_split_body_except(struct flb_output_split_body *body,
                                 size_t first,
                                 size_t count,
                                 int outcome);

/**
 * The outcome of a request, from what `flb_output_split_destination_classify` made of its reply
 * and from the `FLB_OK`, `FLB_RETRY` or `FLB_ERROR` that the plugin's own code made of it.
 *
 * An unknown reply keeps the plugin's verdict. An acceptance stands only if the plugin agrees: if
 * it wants a retry, as for item errors under a 200, that is `FLB_OUTPUT_SPLIT_RETRY_LATER`.
 */
int flb_output_split_outcome(int classified, int flush_result);

/**
 * Returns the destination of the Fluent Bit output `name`, or NULL if there is none or no memory.
 * `"http"` suits any service that is not in the table.
 */
struct flb_output_split_destination *flb_output_split_destination_create(const char *name);

/**
 * Frees a destination.
 */
void flb_output_split_destination_destroy(struct flb_output_split_destination *destination);

/**
 * Takes one key of the output's configuration; those that do not bear on splitting are ignored.
 * Returns NULL, or else a static text that says what the key takes.
 */
const char *flb_output_split_destination_set(struct flb_output_split_destination *destination,
                                             const char *key,
                                             const char *value);

/**
 * Fills `opts` as `flb_output_split_options_init` does, and then from the destination and its
 * keys. Returns 1, or 0 if the keys turn splitting off, in which case `opts` halves nothing.
 */
int flb_output_split_destination_options(const struct flb_output_split_destination *destination,
                                         struct flb_output_split_options *opts);

/**
 * Returns the outcome that `reply` means for `body`, for `send_cb` to return, or else
 * `FLB_OUTPUT_SPLIT_UNKNOWN`. Sets `limit`, `records` and `rejected` where the reply gives them.
 *
 * It tells apart a refusal for size (`TOO_LARGE`), one after which the rest was stored (`SENT`,
 * with `rejected`), and back-pressure that merely mentions size (`RETRY`).
 */
int flb_output_split_destination_classify(const struct flb_output_split_destination *destination,
                                          const struct flb_output_split_reply *reply,
                                          struct flb_output_split_body *body);

/**
 * Returns the outcome for `send_cb` to return, and leaves all else that `reply` says with `body`.
 * `flush_result` is the `FLB_OK`, `FLB_RETRY` or `FLB_ERROR` that the plugin would make of the
 * reply by itself, which stands where nothing better is known.
 *
 * Beyond `flb_output_split_destination_classify`, it gives each record its own fate where the
 * reply does, honours `Retry-After`, and has a failure that no rule explains tried again with
 * fewer records.
 */
int flb_output_split_destination_judge(const struct flb_output_split_destination *destination,
                                       const struct flb_output_split_reply *reply,
                                       struct flb_output_split_body *body,
                                       int flush_result);

/**
 * Fills `opts` with the defaults.
 */
void flb_output_split_json_options_init(struct flb_output_split_json_options *opts);

/**
 * Appends the msgpack value that `data` starts with as JSON, as `flb_msgpack_raw_to_json_sds`
 * writes it. Values may nest 128 deep. `opts` may be NULL for the defaults.
 */
int flb_output_split_json_value(const char *data,
                                size_t size,
                                const struct flb_output_split_json_options *opts,
                                struct flb_output_split_buffer *buffer);

/**
 * Appends a chunk's records as JSON, as `flb_pack_msgpack_to_json_format` writes them. Like that,
 * it stops at the first malformed record, and that is no error. `opts` may be NULL.
 */
int flb_output_split_json_records(const char *data,
                                  size_t size,
                                  const struct flb_output_split_json_options *opts,
                                  struct flb_output_split_buffer *buffer);

/**
 * Returns a new compressor, or NULL if there is no memory.
 */
struct flb_output_split_gzip *flb_output_split_gzip_create(void);

/**
 * Frees a compressor.
 */
void flb_output_split_gzip_destroy(struct flb_output_split_gzip *gzip);

/**
 * Appends `data` in gzip's format.
 */
int flb_output_split_gzip_compress(const struct flb_output_split_gzip *gzip,
                                   const char *data,
                                   size_t size,
                                   struct flb_output_split_buffer *buffer);

/**
 * Starts an attempt at the log chunk in `data`. That, and what `opts` points to, must stay as they
 * are until `flb_output_split_flush_finish`. `ins` and `opts` may be NULL, and `plugin_ctx` is
 * for `partition_cb`. Returns NULL, with a log line, for invalid arguments or a lack of memory.
 */
struct flb_output_split_flush *flb_output_split_flush_create(struct flb_output_instance *ins,
                                                             const char *data,
                                                             size_t size,
                                                             const struct flb_output_split_options *opts,
                                                             void *plugin_ctx);

/**
 * Returns the next step, and with `FLB_OUTPUT_SPLIT_STEP_SEND` sets `request`. It calls `wait_cb`
 * only while no request of this flush is outstanding. To stop early, just stop asking.
 */
int flb_output_split_flush_next(struct flb_output_split_flush *flush,
                                struct flb_output_split_request **request);

/**
 * Gives a request back with its outcome, and frees it. Requests may be answered in any order.
 */
void flb_output_split_flush_answer(struct flb_output_split_flush *flush,
                                   struct flb_output_split_request *request,
                                   int outcome);

/**
 * Ends the attempt, and returns a result as `flb_output_split_send` does. The records of a request
 * that has not been answered stay pending. `stats` may be NULL.
 */
int flb_output_split_flush_finish(struct flb_output_split_flush *flush,
                                  struct flb_output_split_stats *stats);

/**
 * Frees a flush and its outstanding requests, before their `state` is freed. If it was not
 * finished, its chunk is not read again and its progress is forgotten.
 */
void flb_output_split_flush_destroy(struct flb_output_split_flush *flush);

/**
 * Sets where the whole process's log lines go. With NULL, the default, they go to stderr.
 */
void flb_output_split_set_log_cb(flb_output_split_log_cb log_cb);

/**
 * Fills `opts` with the defaults.
 */
void flb_output_split_options_init(struct flb_output_split_options *opts);

/**
 * Sends the log chunk in `data` as requests that fit.
 *
 * Returns Fluent Bit's own `FLB_OK` (1), `FLB_RETRY` (2) or `FLB_ERROR` (0), ready for
 * `FLB_OUTPUT_RETURN`. These are results, not outcomes: the numbers overlap but differ in meaning.
 *
 * A chunk that fits costs one scan, one `format_cb` on `data` itself, and one request. One with no
 * records costs no callback. Otherwise records are offered in order, each request with the markers of the
 * groups that it touches, and one body is alive at a time.
 *
 * `ins`, `opts`, `free_cb` and `stats` may be NULL; `stats` needs no initialising. Invalid arguments
 * give `FLB_ERROR` and a log line, and a lack of memory gives `FLB_RETRY`.
 */
int flb_output_split_send(struct flb_output_instance *ins,
                          const char *data,
                          size_t size,
                          struct flb_output_split_options *opts,
                          flb_output_split_format_cb format_cb,
                          flb_output_split_send_cb send_cb,
                          flb_output_split_free_cb free_cb,
                          void *plugin_ctx,
                          struct flb_output_split_stats *stats);

/**
 * The number of well-formed records in a chunk, as `flb_output_split_send` reads it with `opts`,
 * which may be NULL. Group markers are not records.
 */
size_t flb_output_split_count_records(const char *data,
                                      size_t size,
                                      const struct flb_output_split_options *opts);

/**
 * Returns a new state, or NULL if there is no memory.
 */
struct flb_output_split_state *flb_output_split_state_create(void);

/**
 * Frees a state. It does not wait for a suspended flush, which must then never be resumed.
 */
void flb_output_split_state_destroy(struct flb_output_split_state *state);

/**
 * The version of the library. If it is below `FLB_OUTPUT_SPLIT_VERSION`, the library ignores the
 * fields that were added since. Version 0.1.0 lacks this function.
 */
int flb_output_split_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FLB_OUTPUT_SPLIT_H */

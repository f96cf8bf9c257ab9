/*
 * The logic of Fluent Bit's gcloud_pubsub output and input. This interface is private to those two
 * plugins and changes with them.
 *
 * A pointer is valid for the length of the call and is not NULL, except that _destroy takes NULL
 * and that a pointer with a size of zero is not read. A string without a size ends in NUL.
 *
 * Made by cbindgen. To renew it: UPDATE_HEADER=1 cargo test -p flb-pubsub --test header
 */

#ifndef FLB_PUBSUB_H
#define FLB_PUBSUB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * One of the servers that a plugin talks to. Each has connections of its own.
 */
enum flb_pubsub_server {
    /**
     * Pub/Sub or its emulator.
     */
    FLB_PUBSUB_SERVER_API,
    /**
     * The same, for acknowledgements, which have a shorter timeout.
     */
    FLB_PUBSUB_SERVER_ACKS,
    /**
     * The source of access tokens: Google's OAuth or token service, or the metadata server.
     */
    FLB_PUBSUB_SERVER_AUTH,
    /**
     * Another cloud's metadata server, whose token is traded for Google's.
     */
    FLB_PUBSUB_SERVER_IDENTITY,
    /**
     * The service that trades a token for a service account's.
     */
    FLB_PUBSUB_SERVER_IMPERSONATION,
};

/**
 * How serious a log line is.
 */
enum flb_pubsub_level {
    /**
     * Something failed and will not mend by itself.
     */
    FLB_PUBSUB_LEVEL_ERROR,
    /**
     * Something failed and is retried or skipped.
     */
    FLB_PUBSUB_LEVEL_WARN,
    /**
     * A change of state.
     */
    FLB_PUBSUB_LEVEL_INFO,
};

/**
 * A measurement. The host owns the names, labels and buckets.
 */
enum flb_pubsub_metric {
    /**
     * Records in an accepted request.
     */
    FLB_PUBSUB_METRIC_PUBLISHED_RECORDS,
    /**
     * Their message bytes before compression.
     */
    FLB_PUBSUB_METRIC_PUBLISHED_BYTES,
    /**
     * Seconds spent compressing them.
     */
    FLB_PUBSUB_METRIC_COMPRESSION_SECONDS,
    /**
     * The share of their bytes that compression saved.
     */
    FLB_PUBSUB_METRIC_COMPRESSION_RATIO,
    /**
     * Messages in a pull.
     */
    FLB_PUBSUB_METRIC_PULLED_MESSAGES,
    /**
     * Their bytes, attributes included.
     */
    FLB_PUBSUB_METRIC_PULLED_BYTES,
    /**
     * An error that is expected to pass.
     */
    FLB_PUBSUB_METRIC_RETRYABLE_ERROR,
    /**
     * An error that is not, or a message that cannot be read.
     */
    FLB_PUBSUB_METRIC_PERMANENT_ERROR,
};

/**
 * An HTTP method.
 */
enum flb_pubsub_method {
    /**
     * Reads from the metadata server.
     */
    FLB_PUBSUB_METHOD_GET,
    /**
     * Calls a method of the API, or asks for a token.
     */
    FLB_PUBSUB_METHOD_POST,
    /**
     * Creates a topic, or a session with a metadata server.
     */
    FLB_PUBSUB_METHOD_PUT,
};

/**
 * What the start of a range became.
 */
enum flb_pubsub_kind {
    /**
     * A request.
     */
    FLB_PUBSUB_KIND_REQUEST,
    /**
     * Nothing: the first record is larger than `max_message_size`.
     */
    FLB_PUBSUB_KIND_OVERSIZED,
    /**
     * Nothing: neither topic gives the range a valid name.
     */
    FLB_PUBSUB_KIND_NO_TOPIC,
    /**
     * Nothing yet: an earlier chunk has unsent records of the same ordering key.
     */
    FLB_PUBSUB_KIND_BEHIND,
    /**
     * Nothing: the range does not start with a record.
     */
    FLB_PUBSUB_KIND_MALFORMED,
};

/**
 * What became of a request.
 */
enum flb_pubsub_outcome {
    /**
     * Published.
     */
    FLB_PUBSUB_OUTCOME_SENT,
    /**
     * Failed for its size, as the host has found.
     */
    FLB_PUBSUB_OUTCOME_TOO_LARGE,
    /**
     * Not published, but it may be later.
     */
    FLB_PUBSUB_OUTCOME_RETRY,
    /**
     * Refused for a reason that is no record's fault and can be mended, such as a missing role.
     */
    FLB_PUBSUB_OUTCOME_DENIED,
    /**
     * Refused for good.
     */
    FLB_PUBSUB_OUTCOME_ERROR,
    /**
     * Refused because the topic's schema does not take one of its records.
     */
    FLB_PUBSUB_OUTCOME_INVALID,
};

/**
 * What a failed attempt leads to.
 */
enum flb_pubsub_retry {
    /**
     * It counts against the user's limit.
     */
    FLB_PUBSUB_RETRY_COUNTED,
    /**
     * It does not, as the chunk has only been waiting for its turn.
     */
    FLB_PUBSUB_RETRY_FREE,
    /**
     * There is no limit yet.
     */
    FLB_PUBSUB_RETRY_PERSIST,
    /**
     * The chunk is given up.
     */
    FLB_PUBSUB_RETRY_GIVE_UP,
};

/**
 * What happened to records in Fluent Bit.
 */
enum flb_pubsub_event {
    /**
     * Some of the records that are being appended went into the place.
     */
    FLB_PUBSUB_EVENT_STORED,
    /**
     * Some of them found no room.
     */
    FLB_PUBSUB_EVENT_REFUSED,
    /**
     * A filter keeps some of them in the place, to join them with later ones.
     */
    FLB_PUBSUB_EVENT_HELD,
    /**
     * The place's records are being appended, perhaps in the midst of another append.
     */
    FLB_PUBSUB_EVENT_FORWARDING,
    /**
     * That append has ended.
     */
    FLB_PUBSUB_EVENT_FORWARDED,
    /**
     * The place's records go on with those that are being appended.
     */
    FLB_PUBSUB_EVENT_REJOINED,
    /**
     * The chunk is no longer meant for one of its outputs. Before it is routed, that is an eviction.
     */
    FLB_PUBSUB_EVENT_WITHDRAWN,
    /**
     * The chunk is being handed to its outputs. If it is closed meanwhile, it has none.
     */
    FLB_PUBSUB_EVENT_ROUTING,
    /**
     * One more output has it.
     */
    FLB_PUBSUB_EVENT_ROUTED,
    /**
     * It could not be handed on, and stays where it is.
     */
    FLB_PUBSUB_EVENT_KEPT,
    /**
     * An output has delivered it, or refused it for good.
     */
    FLB_PUBSUB_EVENT_CONCLUDED,
    /**
     * It is gone.
     */
    FLB_PUBSUB_EVENT_CLOSED,
};

/**
 * A buffer that a callback writes its result to.
 */
struct flb_pubsub_bytes;

/**
 * One attempt at a chunk. It belongs to one thread, and must end before its publisher does.
 */
struct flb_pubsub_attempt;

/**
 * One output instance. Any thread may use it.
 */
struct flb_pubsub_publisher;

/**
 * One input instance.
 */
struct flb_pubsub_subscriber;

/**
 * A request that is ready to send.
 */
struct flb_pubsub_publication;

/**
 * Where a server listens.
 */
struct flb_pubsub_address {
    /**
     * A name or an IP address, without brackets.
     */
    const char *host;
    uint16_t port;
    /**
     * Whether the server speaks HTTPS.
     */
    bool tls;
    /**
     * Whether the server must be reached without a proxy.
     */
    bool direct;
    /**
     * The seconds of silence that end a request, unless `net.io_timeout` is set.
     */
    uint16_t timeout;
    /**
     * Whether that setting can only shorten the timeout.
     */
    bool urgent;
};

/**
 * A name and its value: a key of the configuration, or an HTTP header.
 */
struct flb_pubsub_pair {
    /**
     * The name.
     */
    const char *name;
    /**
     * The value.
     */
    const char *value;
};

/**
 * An HTTP request.
 */
struct flb_pubsub_request {
    enum flb_pubsub_server server;
    enum flb_pubsub_method method;
    /**
     * Already percent-encoded.
     */
    const char *path;
    const struct flb_pubsub_pair *headers;
    size_t header_count;
    const char *body;
    size_t body_size;
};

/**
 * Networking, signing, logging and metrics. Only `send` may be NULL, which fails every request.
 */
struct flb_pubsub_host {
    /**
     * Passed to every callback but `send`.
     */
    void *ctx;
    /**
     * Whether a record's seconds are signed, as they are before Fluent Bit v5.1.
     */
    bool signed_seconds;
    /**
     * Prepares for requests to a server, at start-up. Does not connect.
     */
    bool (*open)(void *ctx, enum flb_pubsub_server server, const struct flb_pubsub_address *address);
    /**
     * Keeps a service account's RSA key for `sign`, at start-up.
     */
    bool (*load_key)(void *ctx, const char *pem, size_t size);
    /**
     * Writes the RSASSA-PKCS1-v1_5 signature of the SHA-256 of `data`.
     */
    bool (*sign)(void *ctx, const char *data, size_t size, struct flb_pubsub_bytes *signature);
    /**
     * Writes a log line, which never holds a record or a credential.
     */
    void (*log)(void *ctx, enum flb_pubsub_level level, const char *line);
    /**
     * Records a measurement.
     */
    void (*observe)(void *ctx, enum flb_pubsub_metric metric, double value);
    /**
     * Passed to `send`, so that each coroutine can have its own.
     */
    void *send_ctx;
    /**
     * Sends a request, writes the body of the reply and returns its status, or -1 after a network
     * fault. It sets `too_large` if the splitter puts a failure down to the request's size. It may
     * switch to other coroutines meanwhile.
     */
    int (*send)(void *send_ctx,
                const struct flb_pubsub_request *request,
                struct flb_pubsub_bytes *reply,
                bool *too_large);
};

/**
 * What one request holds, or may hold.
 */
struct flb_pubsub_size {
    /**
     * Records.
     */
    size_t records;
    /**
     * Bytes of messages before compression.
     */
    size_t raw_size;
    /**
     * Bytes of the HTTP body.
     */
    size_t body_size;
};

/**
 * What the host needs to know of a publisher. The strings live as long as that does.
 */
struct flb_pubsub_publisher_info {
    /**
     * The topic as it was configured, to label metrics with.
     */
    const char *topic;
    const char *metric_prefix;
    /**
     * What the user and the service allow in one request.
     */
    struct flb_pubsub_size limits;
    /**
     * The most bytes in one message.
     */
    size_t max_message_size;
    bool compresses;
    /**
     * Whether messages have an ordering key.
     */
    bool ordered;
    /**
     * Whether a chunk has to be partitioned with `flb_pubsub_route`.
     */
    bool is_partitioned;
};

/**
 * The result of `flb_pubsub_format`.
 */
struct flb_pubsub_formatted {
    enum flb_pubsub_kind kind;
    /**
     * The request, which the caller destroys, or NULL.
     */
    struct flb_pubsub_publication *publication;
    /**
     * The size of the request, or of the oversized record.
     */
    struct flb_pubsub_size size;
};

/**
 * The circumstances of a failed attempt.
 */
struct flb_pubsub_setback {
    /**
     * Whether the user has set `retry_limit`.
     */
    bool has_limit;
    /**
     * Whether a hot reload waits for the chunk.
     */
    bool is_reloading;
};

/**
 * What the host needs to know of a subscriber. The strings live as long as that does.
 */
struct flb_pubsub_subscriber_info {
    /**
     * The subscription as it was configured, to label metrics with.
     */
    const char *subscription;
    const char *metric_prefix;
    /**
     * The most pulls that can be in flight.
     */
    size_t pulls;
    /**
     * Whether a message stays unacknowledged for as long as a chunk has records of it.
     */
    bool awaits_delivery;
};

/**
 * A time since 1970.
 */
struct flb_pubsub_time {
    int64_t seconds;
    uint32_t nanoseconds;
};

/**
 * Where records go. Every callback is required. Only `append` and `flush` may call the
 * subscriber, and only through `flb_pubsub_observe`.
 */
struct flb_pubsub_buffer {
    /**
     * Passed to every callback.
     */
    void *ctx;
    /**
     * Whether the buffer wants no records for now.
     */
    bool (*is_paused)(void *ctx);
    /**
     * Stores records, or returns false. A `tag_size` of zero stands for the input's own tag.
     */
    bool (*append)(void *ctx,
                   const char *tag,
                   size_t tag_size,
                   const char *data,
                   size_t size,
                   size_t records);
    /**
     * Hands the stored records to the outputs, without waiting for the next flush.
     */
    void (*flush)(void *ctx);
    /**
     * Runs the parser that the key `parser` names: writes a msgpack map and any time that it has,
     * or returns false if the text does not match.
     */
    bool (*parse)(void *ctx,
                  const char *text,
                  size_t size,
                  struct flb_pubsub_bytes *map,
                  struct flb_pubsub_time *time);
};

/**
 * Appends to a callback's result. Returns false if there is no memory.
 */
bool flb_pubsub_bytes_append(struct flb_pubsub_bytes *bytes, const void *data, size_t size);

/**
 * Returns a publisher for these keys, or logs the cause and returns NULL.
 */
struct flb_pubsub_publisher *flb_pubsub_publisher_create(const struct flb_pubsub_host *host,
                                                         const struct flb_pubsub_pair *keys,
                                                         size_t count);

/**
 * Frees a publisher.
 */
void flb_pubsub_publisher_destroy(struct flb_pubsub_publisher *_publisher);

/**
 * Describes a publisher.
 */
struct flb_pubsub_publisher_info flb_pubsub_publisher_info(const struct flb_pubsub_publisher *publisher);

/**
 * Starts an attempt at the chunk in `data`, which `place` names for as long as it exists. `task` is
 * what `flb_pubsub_next_due` gives back. Returns NULL if that fails.
 */
struct flb_pubsub_attempt *flb_pubsub_attempt_create(const struct flb_pubsub_publisher *publisher,
                                                     uint64_t place,
                                                     void *task,
                                                     const char *tag,
                                                     const char *data,
                                                     size_t size);

/**
 * Returns the milliseconds to wait for earlier chunks before asking again, or 0 to start sending.
 */
int32_t flb_pubsub_attempt_wait(struct flb_pubsub_attempt *attempt, bool has_no_retries);

/**
 * Ends an attempt and frees it.
 */
void flb_pubsub_attempt_end(struct flb_pubsub_attempt *attempt, bool will_retry);

/**
 * Returns the route of one unsent record: a key of `route_size` bytes that stands for its topic
 * and ordering key, and lasts until the next call. A request has one route.
 */
const char *flb_pubsub_route(struct flb_pubsub_attempt *attempt,
                             const char *record,
                             size_t size,
                             size_t *route_size);

/**
 * Formats records from the start of a range that has one route, until the next would pass one of
 * `within`. The size of a compressed body is only known afterwards, so the caller checks that.
 */
struct flb_pubsub_formatted flb_pubsub_format(const struct flb_pubsub_attempt *attempt,
                                              const char *route,
                                              size_t route_size,
                                              const char *range,
                                              size_t size,
                                              struct flb_pubsub_size within);

/**
 * Publishes a request. On the way it may fetch a token, or create the topic.
 */
enum flb_pubsub_outcome flb_pubsub_send(const struct flb_pubsub_attempt *attempt,
                                        const struct flb_pubsub_publication *publication,
                                        const struct flb_pubsub_host *host);

/**
 * Frees a request.
 */
void flb_pubsub_publication_destroy(struct flb_pubsub_publication *_publication);

/**
 * Decides what a failed attempt at a chunk leads to.
 */
enum flb_pubsub_retry flb_pubsub_retry(const struct flb_pubsub_publisher *publisher,
                                       uint64_t place,
                                       struct flb_pubsub_setback setback);

/**
 * Forgets a chunk that will have no other attempt.
 */
void flb_pubsub_forget(const struct flb_pubsub_publisher *publisher,
                       uint64_t place,
                       bool has_limit);

/**
 * Takes a task whose scheduled retry is to run now, or returns NULL.
 */
void *flb_pubsub_next_due(const struct flb_pubsub_publisher *publisher);

/**
 * Returns a subscriber for these keys, or logs the cause and returns NULL.
 */
struct flb_pubsub_subscriber *flb_pubsub_subscriber_create(const struct flb_pubsub_host *host,
                                                           const struct flb_pubsub_pair *keys,
                                                           size_t count);

/**
 * Frees a subscriber.
 */
void flb_pubsub_subscriber_destroy(struct flb_pubsub_subscriber *_subscriber);

/**
 * Describes a subscriber.
 */
struct flb_pubsub_subscriber_info flb_pubsub_subscriber_info(const struct flb_pubsub_subscriber *subscriber);

/**
 * Makes one pull, unless it is time to wait. Returns whether it did.
 */
bool flb_pubsub_pull(const struct flb_pubsub_subscriber *subscriber,
                     const struct flb_pubsub_host *host);

/**
 * Sends one request that acknowledges, extends or releases messages, if any is owed. Returns
 * whether it did.
 */
bool flb_pubsub_settle(const struct flb_pubsub_subscriber *subscriber,
                       const struct flb_pubsub_host *host);

/**
 * Moves a bounded share of the pulled messages into `buffer`, without waiting. Returns whether to
 * call again at once.
 */
bool flb_pubsub_deliver(const struct flb_pubsub_subscriber *subscriber,
                        const struct flb_pubsub_host *host,
                        const struct flb_pubsub_buffer *buffer);

/**
 * Answers the RPC requests that have arrived, without waiting.
 */
void flb_pubsub_serve_rpc(const struct flb_pubsub_subscriber *subscriber,
                          const struct flb_pubsub_host *host);

/**
 * Notes what has become of records. `place` names a chunk or a queue for as long as that exists.
 * Returns whether this was the end of a chunk that messages waited for.
 */
bool flb_pubsub_observe(const struct flb_pubsub_subscriber *subscriber,
                        enum flb_pubsub_event event,
                        uint64_t place);

/**
 * Whether any message waits for this chunk.
 */
bool flb_pubsub_awaits(const struct flb_pubsub_subscriber *subscriber, uint64_t place);

/**
 * Whether a chunk that has used up its default retries is to have another.
 */
bool flb_pubsub_wants_retry(const struct flb_pubsub_subscriber *subscriber, uint64_t place);

/**
 * Ends pulling for good. `flb_pubsub_settle` then acknowledges or releases every message within
 * `grace` seconds, which are at least one, and unlimited if negative.
 */
void flb_pubsub_close(const struct flb_pubsub_subscriber *subscriber, int32_t grace);

/**
 * Whether messages are still held, and the grace period is not over.
 */
bool flb_pubsub_needs_grace(const struct flb_pubsub_subscriber *subscriber);

/**
 * Whether an engine that is shutting down, and has nothing left to flush, is to wait.
 */
bool flb_pubsub_delays_exit(const struct flb_pubsub_subscriber *subscriber);

/**
 * Checks a key of the output as it was written. Returns false after a call of `refuse`.
 */
bool flb_pubsub_check_variables(const char *key,
                                const char *value,
                                bool (*is_set)(void *ctx, const char *name),
                                void (*refuse)(void *ctx, const char *why),
                                void *ctx);

#endif  /* FLB_PUBSUB_H */

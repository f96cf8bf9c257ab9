/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Follows the lines that the multiline filter holds back, so that their
 * messages wait for the record that they become. The filter is compiled to call
 * these functions in place of the ones that they wrap.
 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_log_event_encoder.h>
#include <fluent-bit/multiline/flb_ml.h>

#include "ml_concat.h"
#include "pubsub_watch.h"

/* The place of the records that the filter is about to return. No address is odd. */
#define FILTERED  1

typedef int (*flush_cb)(struct flb_ml_parser *, struct flb_ml_stream *, void *, char *, size_t);

__typeof__(flb_ml_stream_create) flb_pubsub_ml_stream_create;
__typeof__(flb_ml_append_event) flb_pubsub_ml_append_event;
__typeof__(ml_split_message_packer_write) flb_pubsub_packer_write;
__typeof__(ml_split_message_packer_complete) flb_pubsub_packer_complete;
__typeof__(ml_split_message_packer_destroy) flb_pubsub_packer_destroy;
__typeof__(ml_append_complete_record) flb_pubsub_packer_append;
__typeof__(flb_log_event_encoder_claim_internal_buffer_ownership) flb_pubsub_ml_return;

/* The filter has the same one for every stream. */
static _Atomic flush_cb filter_flush;

/* A group's first record is cleared before the group is flushed. */
static bool holds_lines(struct flb_ml_stream *stream)
{
    struct mk_list *head;
    struct flb_ml_stream_group *group;

    mk_list_foreach(head, &stream->groups) {
        group = mk_list_entry(head, struct flb_ml_stream_group, _head);
        if (group->mp_sbuf.size > 0) {
            return true;
        }
    }

    return false;
}

static int cb_flush(struct flb_ml_parser *parser, struct flb_ml_stream *stream,
                    void *data, char *record, size_t size)
{
    int ret;

    flb_pubsub_tell(FLB_PUBSUB_EVENT_FORWARDING, (uintptr_t) stream);
    ret = filter_flush(parser, stream, data, record, size);
    if (holds_lines(stream)) {
        flb_pubsub_tell(FLB_PUBSUB_EVENT_HELD, (uintptr_t) stream);
    }
    flb_pubsub_tell(FLB_PUBSUB_EVENT_FORWARDED, (uintptr_t) stream);

    return ret;
}

int flb_pubsub_ml_stream_create(struct flb_ml *ml, char *name, int name_len,
                                flush_cb cb, void *data, uint64_t *stream_id)
{
    filter_flush = cb;

    return flb_ml_stream_create(ml, name, name_len, cb_flush, data, stream_id);
}

int flb_pubsub_ml_append_event(struct flb_ml *ml, uint64_t stream_id,
                               struct flb_log_event *event)
{
    int ret = flb_ml_append_event(ml, stream_id, event);
    struct mk_list *head;
    struct flb_ml_stream *stream;
    struct flb_ml_group *group = mk_list_entry_first(&ml->groups, struct flb_ml_group, _head);

    if (!flb_pubsub_is_watched()) {
        return ret;
    }

    mk_list_foreach(head, &group->parsers) {
        stream = flb_ml_stream_get(mk_list_entry(head, struct flb_ml_parser_ins, _head),
                                   stream_id);
        if (stream && holds_lines(stream)) {
            flb_pubsub_tell(FLB_PUBSUB_EVENT_HELD, (uintptr_t) stream);
        }
    }

    return ret;
}

/* In partial_message mode, a packer has the parts of one record. */
int flb_pubsub_packer_write(struct split_message_packer *packer, msgpack_object *map,
                            char *key)
{
    flb_pubsub_tell(FLB_PUBSUB_EVENT_HELD, (uintptr_t) packer);

    return ml_split_message_packer_write(packer, map, key);
}

/* The record is then emitted or appended, and the packer destroyed. */
void flb_pubsub_packer_complete(struct split_message_packer *packer)
{
    flb_pubsub_tell(FLB_PUBSUB_EVENT_FORWARDING, (uintptr_t) packer);
    ml_split_message_packer_complete(packer);
}

void flb_pubsub_packer_append(struct split_message_packer *packer,
                              struct flb_log_event_encoder *encoder)
{
    flb_pubsub_tell(FLB_PUBSUB_EVENT_HELD, FILTERED);
    ml_append_complete_record(packer, encoder);
}

void flb_pubsub_packer_destroy(struct split_message_packer *packer)
{
    flb_pubsub_tell(FLB_PUBSUB_EVENT_FORWARDED, (uintptr_t) packer);
    ml_split_message_packer_destroy(packer);
}

void flb_pubsub_ml_return(struct flb_log_event_encoder *encoder)
{
    flb_pubsub_tell(FLB_PUBSUB_EVENT_REJOINED, FILTERED);
    flb_log_event_encoder_claim_internal_buffer_ownership(encoder);
}

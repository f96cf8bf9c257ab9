/* SPDX-License-Identifier: Apache-2.0 */

#include "flb_output_split_glue.h"
#include "split_output.h"
#include "encoder.h"
#include "functions.h"
#include "pack.h"

/* The outputs that have found this host to read records as we do */
static _Atomic int encoders;

static void pack_part(struct flb_split_encoder *encoder, msgpack_packer *packer,
                      msgpack_object *part, int escape_unicode)
{
    char *json;

    if (!part) {
        msgpack_pack_nil(packer);
        return;
    }

    flb_split_encode_pack_object(encoder, packer, part);
    json = flb_split_encode_to_json_str(encoder, 0, part, escape_unicode);
    if (json) {
        msgpack_pack_str_with_body(packer, json, strlen(json));
        flb_free(json);
    }
}

/* Packs all that a plugin can see of each record. */
static void pack_decoded(struct flb_split_encoder *encoder, msgpack_packer *packer,
                         const char *data, size_t size, int escape_unicode)
{
    struct flb_log_event event;
    struct flb_log_event_decoder decoder;

    if (flb_log_event_decoder_init(&decoder, (char *) data, size) != 0) {
        return;
    }

    while (flb_split_encode_decoder_next(encoder, &decoder, &event) == 0) {
        msgpack_pack_int64(packer, event.timestamp.tm.tv_sec);
        msgpack_pack_int64(packer, event.timestamp.tm.tv_nsec);
        msgpack_pack_int(packer, event.format);
        msgpack_pack_uint64(packer, decoder.offset);
        msgpack_pack_bin_with_body(packer, decoder.record_base, decoder.record_length);
        pack_part(encoder, packer, event.root, escape_unicode);
        pack_part(encoder, packer, event.metadata, escape_unicode);
        pack_part(encoder, packer, event.body, escape_unicode);
        pack_part(encoder, packer, event.group_metadata, escape_unicode);
        pack_part(encoder, packer, event.group_attributes, escape_unicode);
    }
    msgpack_pack_int(packer, flb_log_event_decoder_get_last_result(&decoder));

    flb_log_event_decoder_destroy(&decoder);
}

static void cb_sample(int kind, const char *data, size_t size,
                      const struct flb_output_split_json_options *options,
                      bool ours, struct flb_output_split_buffer *result)
{
    flb_sds_t key;
    flb_sds_t json = NULL;
    msgpack_packer packer;
    struct flb_split_encoder candidate = { *options, NULL };
    struct flb_split_encoder *encoder = ours ? &candidate : NULL;

    msgpack_packer_init(&packer, result, msgpack_sbuffer_write);

    if (kind == FLB_OUTPUT_SPLIT_GLUE_SAMPLE_VALUE) {
        json = flb_split_encode_raw_to_json(encoder, data, size, options->escape_unicode);
    }
    else if (kind == FLB_OUTPUT_SPLIT_GLUE_SAMPLE_RECORDS) {
        key = flb_sds_create("date");
        json = flb_split_encode_records(encoder, data, size, options->format,
                                        options->date_format, key,
                                        options->escape_unicode);
        flb_sds_destroy(key);
    }
    else {
        pack_decoded(encoder, &packer, data, size, options->escape_unicode);
    }

    if (json) {
        msgpack_pack_str_with_body(&packer, json, flb_sds_len(json));
        flb_sds_destroy(json);
    }
}

int flb_split_encoder_create(struct flb_output_instance *ins,
                             struct flb_split_encoder **encoder)
{
    int wanted;
    const char *differs;
    struct flb_split_encoder found;

    *encoder = NULL;

    wanted = flb_split_encoder_is_wanted(ins);
    if (wanted != FLB_TRUE) {
        return wanted;
    }

    differs = flb_output_split_glue_probe(cb_sample, FLB_SPLIT_SIGNED_SECONDS, &found.json);
#ifdef FLB_SPLIT_HAVE_OTLP
    if (strcmp(ins->p->name, "opentelemetry") == 0 && !flb_split_encoder_knows_otlp()) {
        differs = "OTLP values";
    }
#endif
    if (differs) {
        flb_plg_warn(ins, "[split] this Fluent Bit encodes %s in a way that we do not "
                     "know, so the output keeps Fluent Bit's slower encoders", differs);
        return 0;
    }

    found.gzip = flb_output_split_gzip_create();
    *encoder = found.gzip ? flb_malloc(sizeof(struct flb_split_encoder)) : NULL;
    if (!*encoder) {
        flb_plg_error(ins, "[split] out of memory");
        flb_output_split_gzip_destroy(found.gzip);
        return -1;
    }
    **encoder = found;
    encoders++;

    return 0;
}

void flb_split_encoder_destroy(struct flb_split_encoder *encoder)
{
    if (encoder) {
        flb_output_split_gzip_destroy(encoder->gzip);
        flb_free(encoder);
        encoders--;
    }
}

int flb_split_count_records(const void *data, size_t size)
{
    int count = encoders > 0 ? flb_output_split_glue_count(data, size, FLB_SPLIT_SIGNED_SECONDS)
                             : -1;

#if FLB_VERSION_MAJOR >= 5
    return count >= 0 ? count : flb_mp_count_log_records(data, size);
#else
    return count >= 0 ? count : flb_mp_count(data, size);
#endif
}

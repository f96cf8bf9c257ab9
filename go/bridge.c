/* SPDX-License-Identifier: Apache-2.0 */

#include "_cgo_export.h"

static int cb_format(void *handle, const char *data, size_t size,
                     struct flb_output_split_body *body)
{
    return flbOutputSplitFormat((uintptr_t) handle, (char *) data, size, body);
}

static int cb_send(void *handle, struct flb_output_split_body *body)
{
    return flbOutputSplitSend((uintptr_t) handle, body);
}

int bridge_flush(const char *data, size_t size, struct flb_output_split_options *options,
                 uintptr_t handle, struct flb_output_split_stats *stats)
{
    return flb_output_split_send(NULL, data, size, options, cb_format, cb_send, NULL,
                                 (void *) handle, stats);
}

int bridge_judge(const struct flb_output_split_destination *destination,
                 struct flb_output_split_reply reply, const char *text,
                 struct flb_output_split_body *body, int verdict)
{
    reply.text = text;
    return flb_output_split_destination_judge(destination, &reply, body, verdict);
}

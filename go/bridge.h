/* SPDX-License-Identifier: Apache-2.0 */

/* What cgo cannot say: a Go function as a callback, and a Go pointer inside a struct. */

#include <stdint.h>
#include <flb_output_split.h>

int bridge_flush(const char *data, size_t size, struct flb_output_split_options *options,
                 uintptr_t handle, struct flb_output_split_stats *stats);

int bridge_judge(const struct flb_output_split_destination *destination,
                 struct flb_output_split_reply reply, const char *text,
                 struct flb_output_split_body *body, int verdict);

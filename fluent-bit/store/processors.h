/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Forced into the files that call flb_output_flush_create(), an inline function
 * whose argument is `task`, so that no record goes through a processor twice.
 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_processor.h>

struct flb_task;
int flb_split_is_processed(struct flb_task *task);

#define flb_processor_is_active(processor)                                      \
    (flb_processor_is_active(processor) && !flb_split_is_processed(task))

/* SPDX-License-Identifier: Apache-2.0 */

#include <stdarg.h>

#include "functions.h"

static const char *cb_text(void *arguments)
{
    return va_arg(*(va_list *) arguments, const char *);
}

static uint64_t cb_number(void *arguments)
{
    return va_arg(*(va_list *) arguments, unsigned long);
}

int flb_split_encode_snprintf(struct flb_split_encoder *encoder, char *text,
                              size_t room, const char *format, ...)
{
    int size = -1;
    va_list list;
    struct flb_output_split_glue_arguments arguments = { cb_text, cb_number, &list };

    /* Where a long is narrower, its sign would be lost. */
    if (encoder && sizeof(long) == sizeof(uint64_t)) {
        va_start(list, format);
        size = flb_output_split_glue_print(text, room, format, &arguments);
        va_end(list);
    }
    if (size < 0) {
        va_start(list, format);
        size = vsnprintf(text, room, format, list);
        va_end(list);
    }

    return size;
}

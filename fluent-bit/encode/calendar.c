/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Several plugins have the C library work out and print the date of each record.
 * Neighbours are mostly of the same second, so each thread keeps its last answers.
 */

#include "functions.h"

#define TEXT_SIZE  48

struct printed {
    struct tm tm;
    size_t size;                        /* of the text; 0 if there is none */
    char format[TEXT_SIZE];
    char text[TEXT_SIZE];
};

struct tm *flb_split_encode_gmtime(struct flb_split_encoder *encoder,
                                   const time_t *seconds, struct tm *tm)
{
    static __thread struct { int known; time_t seconds; struct tm tm; } last;

    if (encoder && (!last.known || last.seconds != *seconds)) {
        last.known = gmtime_r(seconds, &last.tm) != NULL;
        last.seconds = *seconds;
    }

    return encoder && last.known ? memcpy(tm, &last.tm, sizeof(struct tm))
                                 : gmtime_r(seconds, tm);
}

size_t flb_split_encode_strftime(struct flb_split_encoder *encoder, char *text,
                                 size_t room, const char *format, const struct tm *tm)
{
    /* Two, for the outputs that put a date in the name of the index as well */
    static __thread struct printed recent[2];
    size_t size;
    struct printed *each;

    for (each = recent; encoder && each < recent + 2; each++) {
        if (each->size > 0 && each->size < room && strcmp(each->format, format) == 0 &&
            memcmp(&each->tm, tm, sizeof(struct tm)) == 0) {
            memcpy(text, each->text, each->size + 1);
            return each->size;
        }
    }

    size = strftime(text, room, format, tm);
    if (encoder && size > 0 && size < TEXT_SIZE && strlen(format) < TEXT_SIZE) {
        recent[1] = recent[0];
        memcpy(&recent->tm, tm, sizeof(struct tm));
        memcpy(recent->text, text, size + 1);
        strcpy(recent->format, format);
        recent->size = size;
    }

    return size;
}

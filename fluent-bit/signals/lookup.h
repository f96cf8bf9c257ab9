/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in the encoder of OTLP metrics. For each point it searches a
 * list of all the metric's points, which takes almost half of its time. The
 * keys are hashes, so a look at the first character rules most of them out.
 */

#include <cfl/cfl.h>
#include <string.h>
#include <strings.h>

static inline struct cfl_variant *flb_split_kvlist_fetch(struct cfl_kvlist *list, char *key)
{
    size_t size;
    struct cfl_list *head;
    struct cfl_kvpair *pair;

    if (!list || !key) {
        return NULL;
    }

    size = strlen(key);
    cfl_list_foreach(head, &list->list) {
        pair = cfl_list_entry(head, struct cfl_kvpair, _head);

        /* Letter case does not count. */
        if ((pair->key[0] | 0x20) == (key[0] | 0x20) && cfl_sds_len(pair->key) == size &&
            strncasecmp(pair->key, key, size) == 0) {
            return pair->val;
        }
    }

    return NULL;
}

#define cfl_kvlist_fetch  flb_split_kvlist_fetch

/* SPDX-License-Identifier: Apache-2.0 */

#include <string.h>

#include "flb_output_split_glue.h"
#include "search.h"

/* A list of up to this many entries is quicker to walk. */
#define SHORT_LIST  16

/* Without an index, as when memory runs out, each walk is the host's own. */
static __thread struct flb_output_split_glue_index *entries;

/* The hash of the last series that was not found, and what was then last in the list */
static __thread uint64_t missing;
static __thread struct cfl_list *last;

void flb_split_search_begin(void)
{
    entries = flb_output_split_glue_index_create();
    last = NULL;
}

void flb_split_search_end(void)
{
    flb_output_split_glue_index_destroy(entries);
    entries = NULL;
}

static void add(uint64_t number, const char *name, size_t size, void *entry)
{
    if (entries && !flb_output_split_glue_index_add(entries, number, name, size, entry)) {
        flb_split_search_end();
    }
}

struct cfl_list *flb_split_search_series(struct cfl_list *series, uint64_t hash)
{
    struct cfl_list *found;

    if (last && last != series->prev) {
        add(missing, NULL, 0, series->prev);
    }
    if (!entries) {
        return series->next;
    }

    found = flb_output_split_glue_index_first(entries, hash, NULL, 0);
    missing = hash;
    last = series->prev;

    return found ? found : series;
}

struct cfl_list *flb_split_search_nothing(struct cfl_list *list)
{
    return entries ? list : list->next;
}

static int is_short(struct cfl_list *list)
{
    int count = 0;
    struct cfl_list *head;

    cfl_list_foreach(head, list) {
        if (++count > SHORT_LIST) {
            return CFL_FALSE;
        }
    }

    return CFL_TRUE;
}

static struct cfl_kvpair *first(struct cfl_kvlist *list, const char *key, size_t size)
{
    return flb_output_split_glue_index_first(entries, (uintptr_t) list, key, size);
}

/* A list is indexed whole, when it is first searched. */
static void add_pairs(struct cfl_kvlist *list)
{
    struct cfl_list *head;
    struct cfl_kvpair *pair = cfl_list_entry_first(&list->list, struct cfl_kvpair, _head);

    if (first(list, pair->key, cfl_sds_len(pair->key))) {
        return;
    }

    cfl_list_foreach(head, &list->list) {
        pair = cfl_list_entry(head, struct cfl_kvpair, _head);
        add((uintptr_t) list, pair->key, cfl_sds_len(pair->key), pair);
    }
}

struct cfl_variant *flb_split_search_kvlist(struct cfl_kvlist *list, char *key)
{
    struct cfl_kvpair *pair;

    if (!entries || !list || !key || is_short(&list->list)) {
        return cfl_kvlist_fetch(list, key);
    }

    add_pairs(list);
    if (entries) {
        pair = first(list, key, strlen(key));
        if (!pair || (cfl_sds_len(pair->key) == strlen(key) && strcmp(pair->key, key) == 0)) {
            return pair ? pair->val : NULL;
        }
    }

    return cfl_kvlist_fetch(list, key);
}

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in the encoders of OTLP metrics and of remote write, to send
 * the walks that they make for each point to search.c. A walk is known by its
 * function and its list, so one that upstream renames just stays as it is.
 */

#include <string.h>

#include "search.h"

/* A program may link cmetrics without the rest of Fluent Bit. */
#pragma weak flb_split_search_series
#pragma weak flb_split_search_nothing
#pragma weak flb_split_search_kvlist

#define FLB_SPLIT_IS(text, name)  (strcmp(text, name) == 0)

/* The walk for a series has a variable of this name, which hides this one. */
static const uint64_t label_set_hash;

static inline __attribute__((always_inline))
struct cfl_list *flb_split_walk_start(const char *function, const char *name,
                                      struct cfl_list *list, const uint64_t *hash)
{
    if (FLB_SPLIT_IS(function, "set_up_time_series_for_label_set") &&
        FLB_SPLIT_IS(name, "&context->time_series_entries") && flb_split_search_series) {
        return flb_split_search_series(list, *hash);
    }

#ifdef FLB_SPLIT_SAMPLES_GROW
    /* The count is only the first size of a series' array of samples. */
    if (FLB_SPLIT_IS(function, "count_metrics_with_matching_label_set") &&
        flb_split_search_nothing) {
        return flb_split_search_nothing(list);
    }
#endif

    return list->next;
}

#undef cfl_list_foreach
#define cfl_list_foreach(each, list)                                            \
    for (each = flb_split_walk_start(__func__, #list, list, &label_set_hash);   \
         each != (list); each = each->next)

#define cfl_list_size(list)                                                     \
    (FLB_SPLIT_IS(__func__, "is_metric_empty") ? !cfl_list_is_empty(list) : cfl_list_size(list))

#define cfl_kvlist_fetch(list, key)                                             \
    (flb_split_search_kvlist ? flb_split_search_kvlist(list, key) : cfl_kvlist_fetch(list, key))

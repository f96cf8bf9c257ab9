/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The encoders of metrics walk a linked list for each point, so their time is
 * quadratic in an export. While they encode for us, an index finds the entry
 * at which the walk would have stopped. walks.h sends them here.
 */

#ifndef FLB_SPLIT_SEARCH_H
#define FLB_SPLIT_SEARCH_H

#include <cfl/cfl.h>

/* Call these around the encoding of one export. */
void flb_split_search_begin(void);
void flb_split_search_end(void);

/* Where to start a walk for the series of this hash. One that is not found is added last. */
struct cfl_list *flb_split_search_series(struct cfl_list *series, uint64_t hash);

/* Where to start a walk that may as well be left out */
struct cfl_list *flb_split_search_nothing(struct cfl_list *list);

__typeof__(cfl_kvlist_fetch) flb_split_search_kvlist;

#endif

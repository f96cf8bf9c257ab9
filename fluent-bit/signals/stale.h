/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Included first in the remote write encoder, to make the age at which it
 * leaves a sample out a variable of the calling thread.
 */

#include <cmetrics/cmt_encode_prometheus_remote_write.h>

__thread uint64_t flb_split_max_sample_age =
    CMT_ENCODE_PROMETHEUS_REMOTE_WRITE_CUTOFF_THRESHOLD;

#undef CMT_ENCODE_PROMETHEUS_REMOTE_WRITE_CUTOFF_THRESHOLD
#define CMT_ENCODE_PROMETHEUS_REMOTE_WRITE_CUTOFF_THRESHOLD  flb_split_max_sample_age

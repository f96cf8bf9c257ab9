/* SPDX-License-Identifier: Apache-2.0 */

/* What only our own C calls. The rules of flb_output_split.h hold here too. */

#ifndef FLB_OUTPUT_SPLIT_GLUE_H
#define FLB_OUTPUT_SPLIT_GLUE_H

/* Generated from src/ffi. To update: UPDATE_HEADER=1 cargo test --test header */

#include <stdbool.h>
#include <stdint.h>
#include <flb_output_split.h>

#endif  /* FLB_OUTPUT_SPLIT_GLUE_H */

/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Sends the calls that encode a body to our encoders. It is included in every
 * source of an adopted plugin, and in ../adopt/hooks.c, whose hooks come first.
 */

#ifndef FLB_SPLIT_ENCODE_REDIRECT_H
#define FLB_SPLIT_ENCODE_REDIRECT_H

#include "encoder.h"

#endif

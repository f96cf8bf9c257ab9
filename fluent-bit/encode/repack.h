/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Sends msgpack_pack_object to our packer. Beside the adopted plugins, flb_mp.c is
 * compiled with this, as it packs a record again to remove keys from it for them.
 */

#ifndef FLB_SPLIT_ENCODE_REPACK_H
#define FLB_SPLIT_ENCODE_REPACK_H

#include "pack.h"

#define msgpack_pack_object(...)  flb_split_pack_object(__VA_ARGS__)

#endif

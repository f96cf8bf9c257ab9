/* SPDX-License-Identifier: Apache-2.0 */

#include "encoder.h"

int flb_split_encoder_create(struct flb_output_instance *ins,
                             struct flb_split_encoder **encoder)
{
    *encoder = NULL;
    return 0;
}

void flb_split_encoder_destroy(struct flb_split_encoder *encoder)
{
    flb_free(encoder);
}

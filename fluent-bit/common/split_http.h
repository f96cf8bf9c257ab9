/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Makes a request with either of Fluent Bit's HTTP clients and reads the reply,
 * including those that the client does not report: one that came before the
 * upload ended, one larger than its buffer, and a reset.
 *
 * Each returns what the client's own function does. What the reply says of each
 * record is left with 'body', which must have its size set, and fills in the
 * outcome that the plugin then returns.
 */

#ifndef FLB_SPLIT_HTTP_H
#define FLB_SPLIT_HTTP_H

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_http_client.h>
#include <fluent-bit/flb_oauth2.h>

#include "flb_output_split_glue.h"
#include "split_output.h"

/*
 * flb_http_do(), or flb_http_do_with_oauth2() if 'oauth2' is not NULL. It sets
 * 'classified' as flb_output_split_destination_classify() does.
 */
int flb_split_http_do(struct flb_split *split, struct flb_http_client *c,
                      struct flb_oauth2 *oauth2, size_t *bytes,
                      struct flb_output_split_body *body, int *classified);

/* The same, with all that was heard */
int flb_split_http_exchange(struct flb_split *split, struct flb_http_client *c,
                            struct flb_oauth2 *oauth2, size_t *bytes,
                            struct flb_output_split_body *body,
                            struct flb_output_split_glue_heard *heard);

/* flb_http_client_request_execute() */
struct flb_http_response *flb_split_http_execute(struct flb_split *split,
                                                 struct flb_http_request *request,
                                                 struct flb_output_split_body *body,
                                                 struct flb_output_split_glue_heard *heard);

#endif

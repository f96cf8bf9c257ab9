/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Adds both plugins to each new configuration. flb_lib.c is compiled to call
 * this in place of flb_config_init, because before v5.1 Fluent Bit's own list
 * of plugins is generated into its source tree, which other builds may share.
 */

#include <fluent-bit/flb_info.h>
#include <fluent-bit/flb_config.h>
#include <fluent-bit/flb_env.h>
#include <fluent-bit/flb_input.h>
#include <fluent-bit/flb_mem.h>
#include <fluent-bit/flb_output.h>
#include <fluent-bit/flb_version.h>

#include "pubsub_retry.h"

extern struct flb_input_plugin in_gcloud_pubsub_plugin;
extern struct flb_output_plugin out_gcloud_pubsub_plugin;

__typeof__(flb_output_set_property) flb_pubsub_output_set_property;

struct flb_config *flb_pubsub_config_init(void)
{
    struct flb_config *config;
    struct flb_input_plugin *in;
    struct flb_output_plugin *out;

    config = flb_config_init();
    if (!config) {
        return NULL;
    }

    /* A configuration owns and frees its plugins */
    in = flb_malloc(sizeof(struct flb_input_plugin));
    out = flb_malloc(sizeof(struct flb_output_plugin));
    if (!in || !out) {
        flb_errno();
        flb_free(in);
        flb_free(out);
        flb_config_exit(config);
        return NULL;
    }

    *in = in_gcloud_pubsub_plugin;
    *out = out_gcloud_pubsub_plugin;
    mk_list_add(&in->_head, &config->in_plugins);
    mk_list_add(&out->_head, &config->out_plugins);

    return config;
}

static bool cb_is_set(void *data, const char *name)
{
    struct flb_output_instance *ins = data;

    return flb_env_get(ins->config->env, name) != NULL;
}

static void cb_refuse(void *data, const char *why)
{
    struct flb_output_instance *ins = data;

    flb_error("[output:%s:%s] %s", ins->p->name, flb_output_name(ins), why);
}

/* flb_config.c calls this, which sees a value before ${...} is replaced in it */
int flb_pubsub_output_set_property(struct flb_output_instance *ins,
                                   const char *key, const char *value)
{
    if (ins->p->cb_init != out_gcloud_pubsub_plugin.cb_init || !value) {
        return flb_output_set_property(ins, key, value);
    }

    if (!flb_pubsub_check_variables(key, value, cb_is_set, cb_refuse, ins) ||
        flb_output_set_property(ins, key, value) == -1) {
        return -1;
    }

#if FLB_VERSION_MAJOR < 5
    if (strcasecmp(key, "retry_limit") == 0 && ins->retry_limit == 1) {
        ins->retry_limit = FLB_PUBSUB_ONE_RETRY;
    }
#endif

    return 0;
}

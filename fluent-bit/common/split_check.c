/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Reads the split_* keys where no output is started: for --dry-run, and for a
 * hot reload, which would otherwise stop the old configuration and then fail.
 * fluent-bit.c and flb_reload.c are compiled to load theirs through this.
 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_utils.h>

#include "split_output.h"
#include "../encode/encoder.h"

__typeof__(flb_config_load_config_format) flb_split_config_load;

int flb_split_encoder_is_wanted(struct flb_output_instance *ins)
{
    const char *value = flb_output_get_property(FLB_SPLIT_ENCODER_KEY, ins);
    int wanted = value ? flb_utils_bool(value) : FLB_TRUE;

    return wanted == -1 ? flb_split_key_refuse(ins, FLB_SPLIT_ENCODER_KEY, value, "on or off")
                        : wanted;
}

static int has_key(struct flb_output_plugin *plugin, const char *name)
{
    struct flb_config_map *key = plugin->config_map;

    while (key && key->name && strcmp(key->name, name) != 0) {
        key++;
    }

    return key && key->name;
}

static int check(struct flb_output_instance *ins)
{
    int ret = 0;
    struct flb_output_split_destination *destination;

    destination = flb_output_split_destination_create(ins->p->name);
    if (destination) {
        ret = flb_split_keys_read(ins, destination);
        flb_output_split_destination_destroy(destination);
    }

    return ret == 0 && flb_split_encoder_is_wanted(ins) != -1 ? 0 : -1;
}

int flb_split_config_load(struct flb_config *config, struct flb_cf *cf)
{
    struct mk_list *head;
    struct flb_output_instance *ins;
    int ret = flb_config_load_config_format(config, cf);

    if (ret != 0 || !(config->dry_run || config->hot_reloading)) {
        return ret;
    }

    mk_list_foreach(head, &config->outputs) {
        ins = mk_list_entry(head, struct flb_output_instance, _head);
        if (has_key(ins->p, "split_max_depth") && check(ins) != 0) {
            ret = -1;
        }
    }

    return ret;
}

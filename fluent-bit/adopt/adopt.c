/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Puts our callbacks and keys in each adopted plugin's registration, before
 * Fluent Bit copies it. The build defines FLB_SPLIT_ADOPTED(X) as X(http) ...
 */

#include <fluent-bit/flb_output_plugin.h>

#include "flb_split_adopted.h"
#include "attempt.h"
#include "tenant.h"
#include "../encode/encoder.h"
#include "../signals/signals.h"

struct adopted {
    struct flb_output_plugin *plugin;
    int (*cb_exit) (void *, struct flb_config *);
    struct flb_output_plugin stock;
};

const int flb_split_adopt_anchor;

static int cb_exit(struct flb_output_plugin *stock, void *context,
                   struct flb_config *config)
{
    struct flb_split *split = flb_split_get_by_context(context);
    struct flb_split_tenant *tenant = split ? split->data : NULL;
    struct flb_split_encoder *encoder = split ? split->encoder : NULL;
    struct flb_split_signals *signals = split ? split->signals : NULL;

    flb_split_destroy(split);
    flb_split_tenant_destroy(tenant);
    flb_split_encoder_destroy(encoder);
    flb_split_signals_destroy(signals);

    return stock->cb_exit(context, config);
}

/* cb_exit is not told which plugin it is for, so each has its own. */
#define DEFINE_ADOPTED(name)                                                    \
    extern struct flb_output_plugin out_##name##_plugin;                        \
    static struct adopted adopted_##name;                                       \
    static int cb_exit_##name(void *context, struct flb_config *config)         \
    {                                                                           \
        return cb_exit(&adopted_##name.stock, context, config);                 \
    }                                                                           \
    static struct adopted adopted_##name = { &out_##name##_plugin, cb_exit_##name };
#define LIST_ADOPTED(name)  &adopted_##name,

FLB_SPLIT_ADOPTED(DEFINE_ADOPTED)
static struct adopted *all[] = { FLB_SPLIT_ADOPTED(LIST_ADOPTED) NULL };

static struct flb_output_plugin *stock_of(struct flb_output_instance *ins)
{
    struct adopted **adopted = all;

    while ((*adopted)->cb_exit != ins->p->cb_exit) {
        adopted++;
    }

    return &(*adopted)->stock;
}

static int cb_init(struct flb_output_instance *ins, struct flb_config *config, void *data)
{
    struct flb_split *split;
    struct flb_split_tenant *tenant;

    split = flb_split_create(ins, ins->p->name);
    if (!split) {
        return -1;
    }

    if (flb_split_tenant_create(ins, &tenant) != 0 ||
        stock_of(ins)->cb_init(ins, config, data) != 0) {
        flb_split_tenant_destroy(tenant);
        flb_split_destroy(split);
        return -1;
    }
    split->context = ins->context;
    split->data = tenant;

    if (flb_split_signals_create(split) != 0 ||
        (split->enabled && flb_split_encoder_create(ins, &split->encoder) != 0)) {
        ins->p->cb_exit(ins->context, config);
        ins->context = NULL;
        return -1;
    }

    return 0;
}

static void cb_flush(struct flb_event_chunk *event_chunk,
                     struct flb_output_flush *out_flush,
                     struct flb_input_instance *i_ins,
                     void *out_context,
                     struct flb_config *config)
{
    int result;
    struct flb_split *split = flb_split_get(out_flush->o_ins);
    struct flb_output_plugin *stock = stock_of(out_flush->o_ins);
    int is_logs = event_chunk->type == FLB_EVENT_TYPE_LOGS;
    int is_cut = is_logs ? split->enabled
                         : flb_split_signals_format(split, event_chunk->type) != 0;

    if (!is_logs || !is_cut) {
        flb_split_signals_check_keys(split, event_chunk->type, is_cut);
    }
    if (!is_cut) {
        stock->cb_flush(event_chunk, out_flush, i_ins, out_context, config);
        return;
    }

    result = flb_split_attempt_run(split, stock, event_chunk, out_flush);
    FLB_OUTPUT_RETURN(result);
}

static struct flb_config_map *config_map_extend(struct flb_config_map *stock)
{
    size_t count = 0;
    struct flb_config_map *map;
    static const struct flb_config_map keys[] = {
        FLB_SPLIT_CONFIG_MAP, FLB_SPLIT_ENCODER_CONFIG_MAP {0}
    };

    while (stock[count].name) {
        count++;
    }

    map = malloc(count * sizeof(struct flb_config_map) + sizeof(keys));
    if (!map) {
        perror("[split] cannot adopt the output plugins");
        exit(EXIT_FAILURE);
    }
    memcpy(map, stock, count * sizeof(struct flb_config_map));
    memcpy(map + count, keys, sizeof(keys));

    return map;
}

__attribute__((constructor)) static void adopt(void)
{
    struct adopted **adopted;
    struct flb_output_plugin *plugin;

    for (adopted = all; *adopted; adopted++) {
        plugin = (*adopted)->plugin;
        (*adopted)->stock = *plugin;
        plugin->cb_init = cb_init;
        plugin->cb_flush = cb_flush;
        plugin->cb_exit = (*adopted)->cb_exit;
        plugin->config_map = config_map_extend(plugin->config_map);
    }
}

__attribute__((destructor)) static void restore(void)
{
    struct adopted **adopted;

    for (adopted = all; *adopted; adopted++) {
        free((*adopted)->plugin->config_map);
        *(*adopted)->plugin = (*adopted)->stock;
    }
}

/* SPDX-License-Identifier: Apache-2.0 */

#include <fluent-bit/flb_output_plugin.h>
#include <fluent-bit/flb_storage.h>
#include <fluent-bit/flb_utils.h>
#include <fluent-bit/flb_version.h>
#include <chunkio/chunkio.h>

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "split_dead_letter.h"

/* The status in the name of a dead letter's file */
#define PAYLOAD_TOO_LARGE  413

struct dead_letter {
    struct mk_list _head;
    size_t size;
    char data[];
};

void flb_split_dead_letter_add(struct flb_split_flush *flush,
                               const char *data, size_t size)
{
    struct dead_letter *letter;
    struct flb_config *config = flush->split->ins->config;

    if (!config->storage_keep_rejected || !config->storage_path) {
        return;
    }

    letter = flb_malloc(sizeof(struct dead_letter) + size);
    if (!letter) {
        flb_errno();
        return;
    }
    letter->size = size;
    memcpy(letter->data, data, size);
    mk_list_add(&letter->_head, &flush->dead_letters);
}

/*
 * The bytes that storage.rejected.limit still allows. Fluent Bit's own check
 * misses the files that it has closed, and it closes each that it writes.
 */
static int64_t room_left(struct flb_config *config)
{
#if FLB_VERSION_MAJOR >= 5
    int64_t room;
    DIR *dir = NULL;
    flb_sds_t path;
    struct stat st;
    struct dirent *entry;

    if (!config->storage_rejected_limit) {
        return INT64_MAX;
    }
    room = flb_utils_size_to_bytes(config->storage_rejected_limit);

    path = flb_sds_create_size(256);
    if (path && flb_sds_printf(&path, "%s/%s", config->storage_path,
                               config->storage_rejected_path ?
                               config->storage_rejected_path : "rejected")) {
        dir = opendir(path);
    }
    flb_sds_destroy(path);

    while (dir && (entry = readdir(dir)) != NULL) {
        if (fstatat(dirfd(dir), entry->d_name, &st, 0) == 0 && S_ISREG(st.st_mode)) {
            room -= st.st_size;
        }
    }
    if (dir) {
        closedir(dir);
    }

    return room;
#else
    return INT64_MAX;
#endif
}

/* Fluent Bit quarantines only whole chunks, so the record is made one. */
static int store(struct flb_split_flush *flush, struct cio_stream *stream,
                 struct dead_letter *letter)
{
    int ret;
    char name[64];
    struct cio_chunk *chunk;
    struct flb_output_instance *ins = flush->split->ins;

    /* Its own file names differ by a pointer only, and pointers are reused. */
    snprintf(name, sizeof(name), "%.40s_%" PRIu64, flb_output_name(ins), cfl_time_now());

    chunk = cio_chunk_open(ins->config->cio, stream, name, CIO_OPEN, letter->size, &ret);
    if (!chunk) {
        return -1;
    }

    ret = cio_chunk_write(chunk, letter->data, letter->size);
    if (ret == 0) {
        ret = flb_storage_quarantine_chunk(ins->config, chunk,
                                           flush->task->event_chunk->tag,
                                           PAYLOAD_TOO_LARGE, name);
    }
    cio_chunk_close(chunk, CIO_TRUE);

    return ret;
}

void flb_split_dead_letters_store(struct flb_split_flush *flush)
{
    int64_t room;
    struct mk_list *head;
    struct cio_stream *stream;
    struct dead_letter *letter;
    struct flb_output_instance *ins = flush->split->ins;

    if (mk_list_is_empty(&flush->dead_letters) == 0) {
        return;
    }

    room = room_left(ins->config);
    stream = cio_stream_create(ins->config->cio, "output-split", CIO_STORE_MEM);

    mk_list_foreach(head, &flush->dead_letters) {
        letter = mk_list_entry(head, struct dead_letter, _head);
        if ((int64_t) letter->size > room) {
            flb_plg_warn(ins, "[split] storage.rejected.limit leaves no room to keep "
                         "a record of %zu bytes", letter->size);
        }
        else if (!stream || store(flush, stream, letter) != 0) {
            flb_plg_warn(ins, "[split] could not keep a record of %zu bytes in the "
                         "rejected storage", letter->size);
        }
        else {
            room -= letter->size;
        }
    }

    if (stream) {
        cio_stream_destroy(stream);
    }
}

void flb_split_dead_letters_destroy(struct flb_split_flush *flush)
{
    struct mk_list *tmp;
    struct mk_list *head;

    mk_list_foreach_safe(head, tmp, &flush->dead_letters) {
        flb_free(mk_list_entry(head, struct dead_letter, _head));
    }
    mk_list_init(&flush->dead_letters);
}

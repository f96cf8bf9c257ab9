/* SPDX-License-Identifier: Apache-2.0 */

#include <errno.h>

#include "pubsub_worker.h"

/* There are few workers, so they need not keep to a flush's small stack */
#define WORKER_STACK_SIZE (256 * 1024)

static int cb_exchange(void *data, struct flb_http_client *c)
{
    int ret;
    size_t sent;
    struct flb_pubsub_worker *worker = data;

    worker->client = c;
    ret = flb_http_do(c, &sent);
    worker->client = NULL;

    return ret == 0 && !worker->link->cancelled ? c->resp.status : -1;
}

static int cb_send(void *data, const struct flb_pubsub_request *request,
                   struct flb_pubsub_bytes *reply, bool *too_large)
{
    struct flb_pubsub_worker *worker = data;

    return flb_pubsub_link_send(worker->link, request, reply,
                                cb_exchange, worker);
}

static void worker_main(void)
{
    struct flb_pubsub_worker *worker = flb_coro_get()->data;
    struct flb_pubsub_host host = flb_pubsub_link_host(worker->link);

    host.send = cb_send;
    host.send_ctx = worker;

    while (1) {
        while (!worker->link->cancelled &&
               worker->step(worker->subscriber, &host)) {
            worker->on_step(worker->data);
        }
        worker->idle = FLB_TRUE;
        flb_coro_yield(worker->coro, FLB_FALSE);
    }
}

static void resume(struct flb_pubsub_worker *worker)
{
    struct flb_coro *previous = flb_coro_get();

    flb_coro_resume(worker->coro);
    flb_coro_set(previous);
}

int flb_pubsub_worker_init(struct flb_pubsub_worker *worker)
{
    size_t size;
    struct flb_coro *coro;

    coro = flb_coro_create(worker);
    if (!coro) {
        return -1;
    }

    coro->callee = co_create(WORKER_STACK_SIZE, worker_main, &size);
    if (!coro->callee) {
        flb_free(coro);
        return -1;
    }
#ifdef FLB_HAVE_VALGRIND
    coro->valgrind_stack_id = VALGRIND_STACK_REGISTER(coro->callee,
                                                      (char *) coro->callee + size);
#endif

    worker->coro = coro;
    worker->idle = FLB_TRUE;

    return 0;
}

void flb_pubsub_worker_run(struct flb_pubsub_worker *worker)
{
    if (worker->idle) {
        worker->idle = FLB_FALSE;
        resume(worker);
    }
}

void flb_pubsub_worker_exit(struct flb_pubsub_worker *worker)
{
    struct flb_http_client *c = worker->client;

    if (!worker->coro) {
        return;
    }

    /*
     * Fail the request as a timeout would, so that the worker frees it. An
     * HTTP/1.0 client takes the end of its connection without complaint. A
     * worker that is still connecting is abandoned, as a flush would be.
     */
    if (c) {
        c->flags |= FLB_HTTP_10;
        c->u_conn->net_error = ECANCELED;
        shutdown(c->u_conn->fd, SHUT_RDWR);
        resume(worker);
    }

    if (flb_coro_get() == worker->coro) {
        flb_coro_set(NULL);
    }
    flb_coro_destroy(worker->coro);
}

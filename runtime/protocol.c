/* Packs a group for the worker, and moves bytes against a deadline. */
#include "runtime/protocol.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/numbers.h"

/* The group's four arrays follow it. */
typedef struct {
    int64_t version;
    char target[24];
    tw_group group;
} setup;

void tw_setup_write(const tw_group *group, const char *target, tw_text *bytes)
{
    setup head = {.version = TW_PROTOCOL_VERSION, .group = *group};
    snprintf(head.target, sizeof head.target, "%s", target);
    const struct {
        const void *items;
        size_t size;
    } parts[] = {{&head, sizeof head},
                 {group->buffers, (size_t)group->buffer_count * sizeof(tw_buffer)},
                 {group->accesses, (size_t)group->access_count * sizeof(tw_access)},
                 {group->shifts, (size_t)group->shift_count * sizeof(tw_shift)},
                 {group->nodes, (size_t)group->node_count * sizeof(tw_node)}};
    for (int i = 0; i < TW_COUNT(parts); i++)
        if (parts[i].size)
            tw_text_append(bytes, parts[i].items, parts[i].size);
}

tw_status tw_setup_read(char *bytes, size_t size, tw_group *group, const char **target,
                        tw_error *err)
{
    setup *head = (setup *)bytes;
    if (size >= sizeof *head && head->version == TW_PROTOCOL_VERSION) {
        *target = head->target;
        *group = head->group;
        group->buffers = (tw_buffer *)(head + 1);
        group->accesses = (tw_access *)(group->buffers + group->buffer_count);
        group->shifts = (tw_shift *)(group->accesses + group->access_count);
        group->nodes = (tw_node *)(group->shifts + group->shift_count);
        if ((char *)(group->nodes + group->node_count) == bytes + size)
            return TW_OK;
    }
    return tw_error_set(err, TW_ERR_IO, "tilewright-worker is from another release; reinstall it");
}

static bool transfer(int socket, short direction, char *bytes, size_t size, double deadline)
{
    while (size) {
        double left = deadline - tw_clock_seconds();
        struct pollfd watch = {.fd = socket, .events = direction};
        if (poll(&watch, 1, (int)ceil(1e3 * fmax(0, fmin(left, 60)))) <= 0) {
            if (left <= 0)
                return false;
            continue;
        }
        ssize_t moved = direction == POLLIN
                            ? recv(socket, bytes, size, MSG_DONTWAIT)
                            : send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (moved <= 0)
            return false;
        bytes += moved;
        size -= (size_t)moved;
    }
    return true;
}

bool tw_socket_send(int socket, const void *bytes, size_t size, double deadline)
{
    return transfer(socket, POLLOUT, (char *)bytes, size, deadline);
}

bool tw_socket_receive(int socket, void *bytes, size_t size, double deadline)
{
    return transfer(socket, POLLIN, bytes, size, deadline);
}

/* One trapped call, as seccomp tells of it on the listener @fd. */
#pragma once

#include "cli/exec/traps.h"

/* False if its caller has gone meanwhile. */
bool notice_take(int fd, struct seccomp_notif *notice);
bool notice_is_awaited(int fd, u64 id);

/* Gives it to the handler of its trap. @server is as in struct trapped. */
long notice_handle(int fd, struct server *server, const struct seccomp_notif *notice);
void notice_answer(int fd, const struct seccomp_notif *notice, long result);

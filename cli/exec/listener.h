/*
 * Serving a command's trapped calls until it ends.
 *
 * One thread has the server. A second passes signals on, and relieves the first once that has been
 * busy for a while: it answers the calls that need no server, and keeps the others for later.
 */
#pragma once

#include <signal.h>

#include "server/server.h"

/* Blocks those that are passed on. Comes before the command starts, which gets the @old mask. */
void listener_block_signals(sigset_t *old);

/* Returns the exit status of the @command. Any other child is reaped too. */
int listener_serve(int fd, struct server *server, pid_t command);

/* Leaves a child to let the calls pass of any processes that outlast the server. */
void listener_close(int fd);

/*
 * Taking trapped calls and answering them.
 *
 * A signal can interrupt a call that has not been taken, even one that never fails so in Linux.
 * So while the server is slow, a second thread takes the calls and answers those that it can.
 */
#pragma once

#include <pthread.h>

#include "cli/exec/traps.h"

struct listener {
	int fd;
	struct server *server;
	pthread_t relief;
	int relief_stop; /* an eventfd */
	bool is_relieved;
	struct seccomp_notif *waiting; /* for the server. Only one thread at a time has these. */
	size_t waiting_count;
};

/* Returns an enum exit_status. */
int listener_open(struct listener *listener, int fd, struct server *server);

/* Serves a call that is ready, and all that come to wait meanwhile. */
void listener_serve(struct listener *listener);

/* Lasts until the call that is being served has its answer. */
void listener_relieve(struct listener *listener);

/* Leaves a child to let the calls pass of any processes that outlast the server. */
void listener_close(struct listener *listener);

/*
 * The descriptor that a host waits on: an epoll set, which is readable when the worker has woken
 * the host or died, when the library has rung, and at each tick that a deadline needs.
 */
#pragma once

#include "base/error.h"

/* Zeroed, it is closed, and ringing or closing it does nothing. */
struct doorbell {
	bool is_open, is_ringing;
	int poller, bell, timer;
	s64 tick_ns;
};

/* @socket is the worker's, or -1. */
int doorbell_open(struct doorbell *doorbell, int socket, struct kelp_error *error);
void doorbell_close(struct doorbell *doorbell);

void doorbell_ring(struct doorbell *doorbell);

/* 0 stops the ticks. */
void doorbell_tick(struct doorbell *doorbell, s64 tick_ns);

/* Forgets the rings and ticks so far. */
void doorbell_clear(struct doorbell *doorbell);

/* What the parts of the forwarder share. */
#pragma once

#include <err.h>
#include <kelp.h>
#include <stdatomic.h>

enum phase { WAITING, FORWARDING, STOPPED };

struct forwarder {
	_Atomic enum phase phase;
	_Atomic uint64_t received, sent; /* counted once their burst is done */
};

static inline int check(const struct kelp *kelp, int result)
{
	if (result < 0)
		errx(1, "%s", kelp_last_error(kelp)->message);
	return result;
}

/* Obeys the commands on standard input, up to its end. No packet waits for it. */
void control(struct forwarder *forwarder, struct kelp *kelp);

/* Takes packets from @port through @kelp to its twin, until the forwarder has stopped. */
void forward(struct forwarder *forwarder, struct kelp *kelp, uint16_t port);

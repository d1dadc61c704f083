/* Pins: empty files, each of which holds an asset for as long as it has a name. */
#pragma once

#include "server/assets.h"

struct pin {
	int fd;
	struct face face;
};

/* Zeroed, there are none. */
struct pins {
	LIST(struct pin) all;
	LIST(char) mounts; /* real paths */
	char *folder;	   /* the one of those that stands for /sys/fs/bpf, once it is needed */
};

bool pins_hold(const struct pins *pins, const struct asset *asset);
void pins_forget_removed(struct pins *pins);

/* Removes their files too. */
void pins_release(struct pins *pins);

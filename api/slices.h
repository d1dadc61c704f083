/* The host's record of a handle that is run in slices. */
#pragma once

#include "runtime/host_call.h"

struct slicing {
	struct fuel_meter
		*meter; /* the run's, which a worker can write; NULL without KELP_SLICES */
	bool is_in_slice;
	/* What is frozen, if the handle says that something is: */
	bool is_flush;
	struct kelp_packet packet;
};

/* Says that there is something to thaw first. */
int slices_refuse(struct kelp *kelp);

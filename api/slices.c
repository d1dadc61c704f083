/*
 * Slices of fuel, and usage. A slice ends as a pause does, so each is a plain call with the end set
 * on the run's meter. All that is checked here is that the right call thaws what is frozen.
 */
#include "api/run.h"
#include "api/turn.h"

int slices_refuse(struct kelp *kelp)
{
	const bool is_flush = kelp->slicing.is_flush;

	return handle_check(kelp) ?:
				    error_set(&kelp->error, KELP_ERROR_INPUT, -EBUSY,
					      "%s is frozen between two slices: finish it with %s",
				      is_flush ? "a flush" : "a packet",
				      is_flush ? "kelp_flush_slice" : "kelp_run_slice");
}

static int check_slice(struct kelp *kelp, bool is_flush)
{
	if (!kelp->slicing.meter)
		return error_input(&kelp->error, "a handle needs KELP_SLICES to run in slices");
	if (kelp->has_batches)
		return batches_refuse(kelp);
	return kelp->is_frozen && is_flush != kelp->slicing.is_flush ? slices_refuse(kelp) : 0;
}

/* Its results are written where this one lies, so it must have the same shape. */
static int check_thawed(struct kelp *kelp, const struct kelp_packet *packets, size_t n)
{
	const struct kelp_packet *frozen = &kelp->slicing.packet;

	if (!kelp->is_frozen || (n && packets->context == frozen->context &&
				 !memcmp(packets, frozen, offsetof(struct kelp_packet, redirect))))
		return 0;
	return error_input(&kelp->error,
			   "a packet is frozen between two slices, and must come first, unchanged");
}

static void begin_slice(struct kelp *kelp, u64 fuel)
{
	struct fuel_meter *meter = kelp->slicing.meter;
	s64 end;

	if (!fuel || __builtin_add_overflow(LOAD_ONCE(meter->spent), fuel, &end))
		end = NO_SLICE;
	STORE_ONCE(meter->end, end);
	kelp->slicing.is_in_slice = true;
	kelp->is_frozen = false;
}

static void end_slice(struct kelp *kelp, bool is_flush)
{
	struct slicing *slicing = &kelp->slicing;

	STORE_ONCE(slicing->meter->end, NO_SLICE);
	slicing->is_in_slice = false;
	slicing->is_flush = is_flush;
	kelp->is_frozen = LOAD_ONCE(slicing->meter->is_frozen);
}

int kelp_run_slice(struct kelp *kelp, struct kelp_packet *packets, size_t n, uint32_t *verdicts,
		   uint64_t fuel)
{
	TURN(turn, kelp, false);
	size_t done;
	int result;

	/* That fails too, and gives the packets the status for it. */
	if (!turn.is_refused && handle_check(kelp))
		return kelp_run(kelp, packets, n, verdicts);
	result = turn.is_refused	  ? -EBUSY :
		 check_slice(kelp, false) ?:
					    check_thawed(kelp, packets, n);
	if (result) {
		leave_packets(packets, n, verdicts, KELP_STATUS_NOT_RUN, kelp->info.drop_verdict);
		return result;
	}
	begin_slice(kelp, fuel);
	result = kelp_run(kelp, packets, n, verdicts);
	end_slice(kelp, false);
	done = kelp->is_frozen ? count_run(packets, n) : n;
	if (done < n)
		kelp->slicing.packet = packets[done];
	return result;
}

int kelp_flush_slice(struct kelp *kelp, uint64_t fuel)
{
	TAKE_TURN(kelp);
	int result = handle_check(kelp) ?: check_slice(kelp, true);

	if (result)
		return result;
	begin_slice(kelp, fuel);
	result = kelp_flush(kelp);
	end_slice(kelp, true);
	return result;
}

int kelp_get_usage(struct kelp *kelp, struct kelp_usage *usage)
{
	TAKE_TURN(kelp);
	struct request request = { .args.op = REQUEST_USAGE };
	struct kelp_usage told;
	const int err = handle_fetch(kelp, &request, &told, sizeof(told));

	if (err)
		return err;
	*usage = (struct kelp_usage){ .fuel = told.fuel,
				      .maps = told.maps,
				      .heap = told.heap,
				      .flows = told.flows,
				      .events = told.events +
						(kelp->events.room ? 0 : kelp->events.size),
				      .code = told.code,
				      .is_frozen = kelp->is_frozen };
	usage->memory = usage->maps + usage->heap + usage->flows + usage->events + usage->code;
	return 0;
}

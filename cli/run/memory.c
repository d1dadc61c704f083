#include "cli/run/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/report.h"
#include "cli/run/replay.h"
#include "shapes/literal.h"

static int run_once(struct kelp *kelp, struct kelp_packet *packet)
{
	u64 result;

	if (kelp_run_one(kelp, packet, &result, NULL)) {
		const int status = report_error(kelp_last_error(kelp));

		return packet->status ? STATUS_NO_VERDICT : status;
	}
	if (packet->status == KELP_STATUS_GUARD)
		return report_guards_hit(&kelp, 1) ?: STATUS_NO_VERDICT;
	if (packet->status) {
		report("the program ran out of fuel; --fuel gives it more");
		return STATUS_NO_VERDICT;
	}
	printf("0x%" PRIx64 "\n", result);
	return STATUS_DONE;
}

static int run_on_bytes(struct kelp *kelp, const struct args *args, u32 size)
{
	const struct rooms rooms = rooms_choose(args, kelp_get_info(kelp)->type);
	u8 *buffer = calloc(1, (size_t)rooms.head + size + rooms.tail);
	struct kelp_packet packet = { .len = size,
				      .headroom = rooms.head,
				      .tailroom = rooms.tail,
				      .ingress = DEFAULT_INGRESS };
	int status;

	if (!buffer)
		return report_errno("--mem");
	packet.data = buffer + rooms.head;
	literal_hex(args->option[OPT_MEM], packet.data, size);
	rooms_fit(rooms, &packet, 1);
	status = run_once(kelp, &packet);
	free(buffer);
	return status;
}

int run_on_memory(const struct kelp_source *source, const struct kelp_options *options,
		  const struct args *args)
{
	const s64 size = literal_hex(args->option[OPT_MEM], NULL, 0);
	struct kelp_options exact = *options;
	struct kelp_error error;
	struct kelp *kelp;
	int status;

	if (size < 0)
		return report_usage("--mem needs pairs of hex digits, such as 0a1b2c");
	exact.exact_len = (u32)size;
	exact.flags |= KELP_EXACT_LEN;
	kelp = kelp_open(source, &exact, &error);
	status = kelp ? run_on_bytes(kelp, args, exact.exact_len) : report_error(&error);
	kelp_close(kelp);
	return status;
}

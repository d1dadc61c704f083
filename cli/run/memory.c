#include "cli/run/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/maps/literal.h"
#include "cli/report.h"
#include "cli/run/replay.h"

static int run_once(struct kelp *kelp, struct kelp_packet *packet)
{
	u64 result;

	if (kelp_run_one(kelp, packet, &result, NULL)) {
		const int status = report_error(kelp_last_error(kelp));

		return packet->status ? STATUS_NO_VERDICT : status;
	}
	if (packet->status) {
		report("the program ran out of fuel; --fuel gives it more");
		return STATUS_NO_VERDICT;
	}
	printf("0x%" PRIx64 "\n", result);
	return STATUS_DONE;
}

int run_on_memory(const struct kelp_source *source, const struct kelp_options *options,
		  const char *hex)
{
	struct kelp_packet packet = { .headroom = DEFAULT_HEADROOM,
				      .tailroom = DEFAULT_TAILROOM,
				      .ingress = DEFAULT_INGRESS };
	const s64 size = literal_hex(hex, NULL, 0);
	struct kelp_options exact = *options;
	struct kelp_error error;
	struct kelp *kelp;
	u8 *buffer;
	int status;

	if (size < 0)
		return report_usage("--mem needs pairs of hex digits, such as 0a1b2c");
	buffer = calloc(1, DEFAULT_HEADROOM + size + DEFAULT_TAILROOM);
	if (!buffer)
		return report_errno("--mem");
	packet.data = buffer + DEFAULT_HEADROOM;
	packet.len = exact.exact_len = literal_hex(hex, packet.data, size);
	exact.flags |= KELP_EXACT_LEN;
	kelp = kelp_open(source, &exact, &error);
	status = kelp ? run_once(kelp, &packet) : report_error(&error);
	kelp_close(kelp);
	free(buffer);
	return status;
}

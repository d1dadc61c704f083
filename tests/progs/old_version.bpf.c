/* State of kinds that new_version.bpf.c can and cannot take over. */
#include "kelp_prog.h"

struct {
	__u32 low, high;
} range;

struct {
	__u32 count;
	kelp_value latest;
} history;

__u32 retired;

SEC("kelp/flow") int watch(void)
{
	history.count++;
	history.latest = kelp_int(7);
	while (kelp_next(XDP_PASS))
		continue;
	return XDP_PASS;
}

/* The successor of old_version.bpf.c. */
#include "kelp_prog.h"

struct {
	__u32 high, low;
} range;

struct renamed {
	__u32 count;
	kelp_value latest;
} history;

SEC("xdp") int tell(void)
{
	return history.count + kelp_is_int(history.latest) * 100;
}

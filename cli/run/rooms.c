#include "cli/run/rooms.h"

/* Linux puts an XDP frame in a page, between its struct xdp_frame and its skb_shared_info. */
enum {
	PAGE_BYTES = 4096,
	FRAME_START = 256, /* XDP_PACKET_HEADROOM */
	XDP_FRAME_BYTES = 40,
	SHARED_INFO_BYTES = 320,
};

int rooms_check(const struct args *args)
{
	u64 room;

	return args_number(args, OPT_HEADROOM, 0, UINT16_MAX, &room) ?:
		       args_number(args, OPT_TAILROOM, 0, UINT16_MAX, &room);
}

struct rooms rooms_choose(const struct args *args, enum kelp_type type)
{
	const bool is_xdp = type == KELP_TYPE_XDP;
	u64 head = FRAME_START - (is_xdp ? XDP_FRAME_BYTES : 0), tail = PAGE_BYTES;

	args_number(args, OPT_HEADROOM, 0, UINT16_MAX, &head);
	args_number(args, OPT_TAILROOM, 0, UINT16_MAX, &tail);
	return (struct rooms){ (u16)head, (u16)tail, is_xdp && !args->option[OPT_TAILROOM] };
}

void rooms_fit(struct rooms rooms, struct kelp_packet *packets, size_t count)
{
	for (size_t i = 0; rooms.ends_with_page && i < count; i++)
		packets[i].tailroom =
			-(FRAME_START + packets[i].len + SHARED_INFO_BYTES) % PAGE_BYTES;
}

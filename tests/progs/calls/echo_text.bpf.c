/* Prints the start of each packet as a line of text. */
#include "kelp_prog.h"

SEC("xdp")
int echo_text(struct xdp_md *context)
{
	char text[17] = "";

	if (!bpf_xdp_load_bytes(context, 0, text, sizeof(text) - 1))
		bpf_printk("%s\n", text);
	return XDP_PASS;
}

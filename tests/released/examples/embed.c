/* The smallest embedding: an expression, verified, compiled and run in the sandbox. */
#include <stdio.h>

#include <kelp.h>

enum { ETHERNET = 1 }; /* libpcap's DLT_EN10MB */

int main(int argc, char **argv)
{
	uint8_t arp_frame[60] = { [12] = 0x08, 0x06 };
	struct kelp_packet packet = { .data = arp_frame, .len = sizeof(arp_frame) };
	struct kelp_error error;
	struct kelp *kelp = kelp_open_expr(argc > 1 ? argv[1] : "arp", ETHERNET, NULL, &error);
	uint32_t verdict;
	int err;

	if (!kelp) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	err = kelp_run(kelp, &packet, 1, &verdict);
	if (err)
		fprintf(stderr, "%s\n", kelp_last_error(kelp)->message);
	else
		puts(verdict ? "match" : "no match");
	kelp_close(kelp);
	return err != 0;
}

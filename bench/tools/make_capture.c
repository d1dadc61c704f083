/* Writes a capture of the benchmarks' traffic to standard output. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/traffic.h"

int main(int argc, char **argv)
{
	char *end = NULL;
	u64 size = argc == 3 ? strtoull(argv[2], &end, 10) : 0;

	if (!size || *end || (strcmp(argv[1], "small") && strcmp(argv[1], "mixed")))
		errx(2, "usage: make_capture small|mixed BYTES >FILE");
	traffic_write_pcap(stdout, strcmp(argv[1], "small") ? TRAFFIC_MIXED : TRAFFIC_SMALL, size);
	if (fflush(stdout) || ferror(stdout))
		err(2, "standard output");
	return 0;
}

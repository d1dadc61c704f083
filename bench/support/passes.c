#include "bench/support/passes.h"

#include "bench/support/measure.h"
#include "tests/support/random.h"

static void shuffle(struct kelp_packet *packets, size_t count)
{
	static struct random random;

	for (size_t i = count - 1; i; i--) {
		const size_t other = random_below(&random, i + 1);

		SWAP(packets[i], packets[other]);
	}
}

double time_passes(struct kelp_packet *packets, size_t count, void (*pass)(const void *context),
		   const void *context)
{
	double seconds = 0;

	for (size_t done = 0; done < COLD_PACKETS; done += count) {
		double start;

		if (count < COLD_PACKETS)
			shuffle(packets, count);
		start = now_seconds();
		pass(context);
		seconds += now_seconds() - start;
	}
	return seconds;
}

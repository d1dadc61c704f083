#include "cli/feed/guess.h"

enum { CONVINCING_PACKETS = 4, MOST_STEPS = 64 };

static bool is_convincing(const struct reader *reader, u8 *bytes, size_t size, size_t at)
{
	int packets = 0;

	for (int steps = 0; packets < CONVINCING_PACKETS; steps++) {
		u64 time_ns = NOT_A_PACKET;
		const size_t step =
			at < size && steps < MOST_STEPS ?
				reader->format->peek(reader, bytes + at, size - at, &time_ns) :
				0;

		if (!step)
			return false;
		packets += time_ns != NOT_A_PACKET;
		at += step;
	}
	return true;
}

bool guess_record(const struct reader *reader, u8 *bytes, size_t size, size_t *at)
{
	while (*at < size && !is_convincing(reader, bytes, size, *at))
		++*at;
	return *at < size;
}

/* Stands in for the C library's getrandom(), so that a finding that needs a collision repeats. */
#include <sys/random.h>

#include "fuzz/oracles/oracles.h"

static struct random source;

void secrets_restart(u64 seed)
{
	source = (struct random){ seed };
}

ssize_t getrandom(void *buffer, size_t length, unsigned flags UNUSED)
{
	random_fill(&source, buffer, length);
	return (ssize_t)length;
}

/* Built without -g. */
#include "cases.h"

static long do_nothing(UNUSED __u64 index, UNUSED void *data)
{
	return 0;
}

CASE(no_btf, callback)
{
	return (takes ? bpf_loop(2, do_nothing, NULL, 0) : do_nothing(0, NULL)) & 1;
}

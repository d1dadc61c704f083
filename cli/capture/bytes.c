#include "cli/capture/bytes.h"

#include <stdlib.h>

#include "cli/report.h"

void *must_resize(void *memory, size_t count, size_t size)
{
	memory = reallocarray(memory, MAX(count, 1), size);
	if (!memory)
		exit(report_usage("out of memory"));
	return memory;
}

#include "cli/capture/progress.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "cli/report.h"

#define FIRST_LINE_MS 1000
#define NEXT_LINE_MS 200

static u64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void progress_start(struct progress *progress, u64 file_size)
{
	progress->file_size = file_size;
	progress->due_ms = isatty(STDERR_FILENO) ? now_ms() + FIRST_LINE_MS : 0;
}

void progress_update(struct progress *progress, u64 position, u64 packets)
{
	char line[80];
	int length;

	if (!progress->due_ms || now_ms() < progress->due_ms)
		return;
	progress->due_ms = now_ms() + NEXT_LINE_MS;
	length = snprintf(line, sizeof(line), "%" PRIu64 " packets, %" PRIu64 " MB read", packets,
			  position / 1000000);
	if (progress->file_size)
		snprintf(line + length, sizeof(line) - length, " (%" PRIu64 "%%)",
			 MIN(position * 100 / progress->file_size, 100));
	report_progress(line);
}

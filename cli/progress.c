#include "cli/progress.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_REST "\033[K"

static struct {
	_Atomic u64 position, packets;

	/* These go with the lock of stderr. */
	u64 file_size;
	bool is_wanted, is_shown;
} progress;

void progress_hold(void)
{
	flockfile(stderr);
	if (progress.is_shown) {
		fputs("\r" ERASE_REST, stderr);
		fflush(stderr);
	}
	progress.is_shown = false;
}

void progress_release(void)
{
	funlockfile(stderr);
}

void progress_start(u64 file_size)
{
	progress_hold();
	progress.file_size = file_size;
	progress.is_wanted = isatty(STDERR_FILENO);
	progress_release();
}

void progress_end(void)
{
	progress_hold();
	progress.is_wanted = false;
	progress_release();
}

void progress_note_position(u64 position)
{
	atomic_store_explicit(&progress.position, position, memory_order_relaxed);
}

void progress_note_packets(u64 packets)
{
	atomic_store_explicit(&progress.packets, packets, memory_order_relaxed);
}

static void print_line(u64 packets, u64 position)
{
	fprintf(stderr, "\r%" PRIu64 " packets, %" PRIu64 " MB read", packets, position / 1000000);
	if (progress.file_size)
		fprintf(stderr, " (%" PRIu64 "%%)", MIN(position * 100 / progress.file_size, 100));
	fputs(ERASE_REST, stderr);
	fflush(stderr);
	progress.is_shown = true;
}

void progress_show(void)
{
	/* Whoever holds the line may be waiting for a full pipe. */
	if (ftrylockfile(stderr))
		return;
	if (progress.is_wanted)
		print_line(progress.packets, progress.position);
	funlockfile(stderr);
}

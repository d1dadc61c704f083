#include "server/trace_pipe.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 20, NS_PER_US = 1000, US_PER_SECOND = 1000000 };

bool path_is_trace_pipe(const char *path)
{
	return !strcmp(path, "/sys/kernel/tracing/trace_pipe") ||
	       !strcmp(path, "/sys/kernel/debug/tracing/trace_pipe");
}

int trace_pipe_open(struct trace_pipe *pipe)
{
	if (pipe->is_open)
		return pipe->ends[0];
	if (pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	fcntl(pipe->ends[1], F_SETPIPE_SZ, PIPE_BYTES);
	pipe->is_open = true;
	return pipe->ends[0];
}

void trace_pipe_write(struct trace_pipe *pipe, const struct kelp_event *event)
{
	const unsigned long long time = event->time_ns / NS_PER_US;
	char line[PIPE_BUF], oldest[2 * PIPE_BUF];
	const int size =
		snprintf(line, sizeof(line),
			 "           <...>-0       [000] ..s1. %5llu.%06llu: "
			 "bpf_trace_printk: %.*s\n",
			 time / US_PER_SECOND, time % US_PER_SECOND,
			 (int)MIN(event->size, sizeof(line) / 2), (const char *)event->data);

	if (trace_pipe_open(pipe) >= 0 && write(pipe->ends[1], line, (size_t)size) < 0 &&
	    read(pipe->ends[0], oldest, sizeof(oldest)) > 0)
		(void)!write(pipe->ends[1], line, (size_t)size);
}

void trace_pipe_close(const struct trace_pipe *pipe)
{
	if (!pipe->is_open)
		return;
	close(pipe->ends[0]);
	close(pipe->ends[1]);
}

/* What bpf_printk prints, where Linux has it. As there, the oldest gives way if no one reads. */
#pragma once

#include "server/server.h"

/* Zeroed, it has yet to be needed. */
struct trace_pipe {
	bool is_open;
	int ends[2];
};

bool path_is_trace_pipe(const char *path);

/* Returns the end that is read, or a negative errno. */
int trace_pipe_open(struct trace_pipe *pipe);
void trace_pipe_write(struct trace_pipe *pipe, const struct kelp_event *event);
void trace_pipe_close(const struct trace_pipe *pipe);

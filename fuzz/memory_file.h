/* A file in memory, for code that takes a path. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/finding.h"

struct memory_file {
	int fd; /* for the caller to close */
	char path[32];
};

static inline struct memory_file memory_file_of(const void *bytes, size_t size)
{
	struct memory_file file = { .fd = memfd_create("input", MFD_CLOEXEC) };

	require(write(file.fd, bytes, size) == (ssize_t)size, "cannot make a file: %m");
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

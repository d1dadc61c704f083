/* Clients print what each call gives, so that kelp exec can be held to Linux. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/types.h"

/* libbpf's calls return a negative errno. */
static inline int tell(const char *what, int result)
{
	if (result < 0)
		printf("%s: %s\n", what, strerrorname_np(-result) ?: "ENOTSUPP");
	else
		printf("%s: %d\n", what, result);
	return result;
}

/* For one that gives a descriptor, whose number is of no account. */
static inline int tell_fd(const char *what, int fd)
{
	tell(what, fd < 0 ? fd : 0);
	return fd;
}

/* For the C library's. */
static inline void tell_errno(const char *what, int has_failed)
{
	tell(what, has_failed ? -errno : 0);
}

static inline void tell_bytes(const char *what, const void *bytes, size_t size)
{
	printf("%s:", what);
	for (size_t i = 0; i < size; i++)
		printf("%s%02x", i % 4 ? "" : " ", ((const unsigned char *)bytes)[i]);
	putchar('\n');
}

#define U32(number) (&(__u32){ number })

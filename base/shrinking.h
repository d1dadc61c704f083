/*
 * Mapped files that shrink. Touching what such a file has lost raises SIGBUS, and with this the
 * process reads zeros there instead. Whoever mapped the file finds out from its size afterwards.
 */
#pragma once

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/types.h"

static inline void map_zeros_at_fault(UNUSED int number, siginfo_t *fault, UNUSED void *context)
{
	const int interrupted = errno;
	const uintptr_t page = getauxval(AT_PAGESZ);

	if (fault->si_code != BUS_ADRERR ||
	    mmap((void *)((uintptr_t)fault->si_addr & -page), page, PROT_READ,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		__builtin_trap();
	errno = interrupted;
}

static inline bool outlive_shrinking_files(void)
{
	const struct sigaction action = { .sa_sigaction = map_zeros_at_fault,
					  .sa_flags = SA_SIGINFO };
	sigset_t bus;

	return !sigemptyset(&bus) && !sigaddset(&bus, SIGBUS) &&
	       !sigaction(SIGBUS, &action, NULL) && !pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

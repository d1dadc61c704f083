#include "sandbox/host/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* From Linux 6.3, and so missing in older headers. */
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

enum { FIXED_SIZE = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

static int create_memfd(const char *name, size_t size, unsigned flags, struct kelp_error *error)
{
	struct rlimit limit;
	int fd;

	/* The limit binds files in memory too, and passing it would raise SIGXFSZ in the host. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
		return error_set(error, KELP_ERROR_SYSTEM, -EFBIG,
				 "the sandbox needs a file of %zu KB in memory, "
				 "which is over the limit on file size (ulimit -f)",
				 size >> 10);
	fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
	if (fd < 0 && errno == EINVAL)
		fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	return fd < 0 ? error_errno(error, "cannot make the sandbox's memory (memfd_create)") : fd;
}

int memory_file_create(const char *name, size_t size, struct kelp_error *error)
{
	const int fd = create_memfd(name, size, 0, error);
	int err;

	if (fd < 0 || !ftruncate(fd, (off_t)size))
		return fd;
	err = error_errno(error, "cannot size the sandbox's memory");
	close(fd);
	return err;
}

int memory_file_sealed(const char *name, size_t size, struct kelp_error *error)
{
	const int fd = memory_file_create(name, size, error);
	int err;

	if (fd < 0 || !fcntl(fd, F_ADD_SEALS, FIXED_SIZE))
		return fd;
	err = error_errno(error, "cannot seal the sandbox's memory");
	close(fd);
	return err;
}

void *memory_file_share(int fd, size_t size, bool is_read_only, struct kelp_error *error)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (bytes != MAP_FAILED &&
	    !fcntl(fd, F_ADD_SEALS, FIXED_SIZE | (is_read_only ? F_SEAL_FUTURE_WRITE : 0)))
		return bytes;
	error_errno(error, "cannot map the sandbox's memory");
	if (bytes != MAP_FAILED)
		munmap(bytes, size);
	return NULL;
}

int memory_file_of_program(const char *name, struct span image, struct kelp_error *error)
{
	const int fd = create_memfd(name, image.size, MFD_EXEC, error);
	int err;

	if (fd < 0)
		return fd;
	errno = ENOMEM; /* the cause of a short write */
	if (write(fd, image.bytes, image.size) == (ssize_t)image.size &&
	    !fcntl(fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_WRITE))
		return fd;
	err = error_errno(error, "cannot store the sandbox's worker");
	close(fd);
	return err;
}

/*
 * Removes the library search paths from a static executable, in place. This runs during the build.
 *
 * glibc crashes before main() in a static PIE that has one, and no flag keeps it out: conda's
 * compilers add it from their specs, and the linker from LD_RUN_PATH.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/types.h"

static void drop_paths(Elf64_Dyn *entries)
{
	Elf64_Dyn *kept = entries;

	for (const Elf64_Dyn *entry = entries; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag != DT_RPATH && entry->d_tag != DT_RUNPATH)
			*kept++ = *entry;
	*kept = (Elf64_Dyn){ .d_tag = DT_NULL };
}

static u8 *map_file(const char *path)
{
	const int fd = open(path, O_RDWR | O_CLOEXEC);
	struct stat info;
	u8 *bytes;

	if (fd < 0 || fstat(fd, &info))
		err(1, "%s", path);
	bytes = mmap(NULL, info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	return bytes;
}

int main(int argc, char **argv)
{
	const Elf64_Ehdr *header;
	const Elf64_Phdr *segments;
	u8 *bytes;

	if (argc != 2)
		errx(2, "usage: drop_rpath EXECUTABLE");
	bytes = map_file(argv[1]);
	header = (const Elf64_Ehdr *)bytes;
	if (memcmp(bytes, ELFMAG, SELFMAG) != 0 || bytes[EI_CLASS] != ELFCLASS64)
		errx(1, "%s is not a 64-bit executable", argv[1]);
	segments = (const Elf64_Phdr *)(bytes + header->e_phoff);
	for (u32 i = 0; i < header->e_phnum; i++) {
		if (segments[i].p_type == PT_INTERP)
			errx(1, "%s is not static: the compiler has ignored -static-pie", argv[1]);
		if (segments[i].p_type == PT_DYNAMIC)
			drop_paths((Elf64_Dyn *)(bytes + segments[i].p_offset));
	}
	return 0;
}

#include "sandbox/host/mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* A line of /proc/self/maps. Some file systems show another device there than stat() does. */
struct area {
	uintptr_t begin, end;
	u64 offset, inode;
	bool is_writable, is_shared;
};

static struct area parse_area(char *line)
{
	struct area area;

	area.begin = strtoull(line, &line, 16);
	area.end = strtoull(line + 1, &line, 16);
	area.is_writable = line[2] == 'w';
	area.is_shared = line[4] == 's';
	area.offset = strtoull(line + 5, &line, 16);
	area.inode = strtoull(strchrnul(line + 1, ' '), NULL, 10);
	return area;
}

/* Takes in the area that holds the byte at @next, and returns what is wrong with it or NULL. */
static const char *add_area(struct mapping *mapping, const struct area *area, uintptr_t next,
			    u64 inode)
{
	const uintptr_t begin = (uintptr_t)mapping->pages.bytes;
	const u64 offset = area->offset + (begin - area->begin);

	if (!area->is_shared)
		return "it is private to this process, and must be mapped with MAP_SHARED";
	if (area->inode != inode)
		return "not all of it is a mapping of that descriptor's file";
	if (next != begin && offset != mapping->offset)
		return "its pages do not follow one another in the file";
	mapping->offset = offset;
	mapping->is_writable &= area->is_writable;
	return NULL;
}

/* The areas come in the order of their addresses. */
static const char *add_areas(struct mapping *mapping, FILE *areas, u64 inode)
{
	uintptr_t next = (uintptr_t)mapping->pages.bytes;
	const uintptr_t end = next + mapping->pages.size;
	const char *fault = NULL;
	char *line = NULL;
	size_t room = 0;

	while (!fault && next < end && getline(&line, &room, areas) > 0) {
		const struct area area = parse_area(line);

		if (area.begin <= next && next < area.end) {
			fault = add_area(mapping, &area, next, inode);
			next = area.end;
		}
	}
	free(line);
	return fault ?: next < end ? "not all of it is mapped" : NULL;
}

static struct shared_block pages_of(struct span memory, size_t page)
{
	const size_t lead = (uintptr_t)memory.bytes % page;

	return (struct shared_block){ (u8 *)memory.bytes - lead,
				      ALIGN_UP(lead + memory.size, page) };
}

int mapping_find(struct mapping *mapping, struct span memory, int fd, struct kelp_error *error)
{
	struct statfs system;
	struct stat file;
	const char *fault;
	size_t page;
	FILE *areas;
	u64 end;

	if (fstat(fd, &file) || fstatfs(fd, &system) || !S_ISREG(file.st_mode))
		return error_set(error, KELP_ERROR_INPUT, -EBADF,
				 "memory is registered with a descriptor of the file that it maps, "
				 "such as a memfd, and %d is not one",
				 fd);
	page = (u32)system.f_type == HUGETLBFS_MAGIC ? system.f_bsize : getpagesize();
	*mapping = (struct mapping){ .pages = pages_of(memory, page), .is_writable = true };
	areas = fopen("/proc/self/maps", "re");
	if (!areas)
		return error_errno(error, "cannot read /proc/self/maps to register memory");
	fault = add_areas(mapping, areas, file.st_ino);
	fclose(areas);
	end = mapping->offset + mapping->pages.size;
	if (!fault && end > ALIGN_UP((u64)file.st_size, page))
		fault = "it reaches past the end of its file";
	mapping->is_whole_file = !mapping->offset && end >= (u64)file.st_size;
	return fault ? error_input(error, "the memory cannot be registered: %s", fault) : 0;
}

int mapping_reopen(int fd, bool is_writable, struct kelp_error *error)
{
	char path[32];
	int copy;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	copy = open(path, O_CLOEXEC | (is_writable ? O_RDWR : O_RDONLY));
	return copy < 0 ? error_errno(error, "cannot open %s for the sandbox's worker", path) :
			  copy;
}

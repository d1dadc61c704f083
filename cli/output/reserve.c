#include "cli/output/reserve.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LEAST_AHEAD = 2 << 20, MOST_AHEAD = 32 << 20 };

/* Others may be appending too. On btrfs the room would not be compressed, and tmpfs clears it. */
static bool is_worthwhile(int fd)
{
	struct statfs disk;

	return !(fcntl(fd, F_GETFL) & O_APPEND) && !fstatfs(fd, &disk) &&
	       disk.f_type == EXT4_SUPER_MAGIC;
}

void reserve_cover(struct reserve *reserve, int fd, size_t size)
{
	const u64 ahead = size + MIN(reserve->written, MOST_AHEAD);

	reserve->written += size;
	if (reserve->written <= MAX(reserve->covered, LEAST_AHEAD) || reserve->is_useless)
		return;
	reserve->covered = reserve->written - size + ahead;
	reserve->is_useless = !reserve->has_room && !is_worthwhile(fd);
	if (reserve->is_useless)
		return;
	/* One block that is still without a place would have the whole file written on closing. */
	if (!reserve->has_room)
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	/* Even a call that fails may have taken some. */
	reserve->has_room = true;
	reserve->is_useless = fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_CUR), ahead);
}

bool reserve_end(struct reserve *reserve, int fd)
{
	const bool had_room = reserve->has_room;
	struct stat file;

	*reserve = (struct reserve){ 0 };
	return !had_room ||
	       (!fstat(fd, &file) && (!S_ISREG(file.st_mode) || !ftruncate(fd, file.st_size)));
}

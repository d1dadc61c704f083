/* A list's file to its text. It may be a pipe, so its size is only a hint. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "expr/lists/parse.h"

enum { READ_SIZE = 1 << 20, ENDING_BYTES = sizeof("\n") };

struct list_file {
	struct arena *arena;
	const char *path;
	enum entry_kind kind;
	struct list *list;
	struct kelp_error *error;
	char *text; /* from malloc(), since it need not last as long as the arena */
	size_t size;
};

static int file_error(const struct list_file *file)
{
	return error_set(file->error, KELP_ERROR_INPUT, -errno, "%s: %m", file->path);
}

static int check_size(const struct list_file *file, u64 size)
{
	if (size <= MAX_LIST_BYTES)
		return 0;
	return error_limit(file->error, "%s: a list may take up to %u MiB", file->path,
			   MAX_LIST_BYTES >> 20);
}

static int read_text(struct list_file *file, int fd)
{
	struct stat status;
	int err = fstat(fd, &status) ? file_error(file) : check_size(file, (u64)status.st_size);

	for (size_t capacity = 0; !err; err = check_size(file, file->size)) {
		ssize_t size;

		if (file->size + READ_SIZE + ENDING_BYTES > capacity) {
			char *grown;

			capacity = 2 * file->size + READ_SIZE + ENDING_BYTES;
			grown = realloc(file->text, capacity);
			if (!grown)
				return error_no_memory(file->error);
			file->text = grown;
		}
		size = TEMP_FAILURE_RETRY(read(fd, file->text + file->size, READ_SIZE));
		if (size <= 0)
			return size ? file_error(file) : 0;
		if (memchr(file->text + file->size, '\0', (size_t)size))
			return error_input(file->error, "%s is not ASCII or UTF-8 text",
					   file->path);
		file->size += (size_t)size;
	}
	return err;
}

static int parse_text(void *argument)
{
	const struct list_file *file = argument;

	memcpy(file->text + file->size, "\n", ENDING_BYTES);
	return list_parse(file->arena, file->path, file->text, file->kind, file->list, file->error);
}

int list_read(struct arena *arena, const char *path, enum entry_kind kind, struct list *list,
	      struct kelp_error *error)
{
	struct list_file file = { arena, path, kind, list, error, .text = NULL };
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int err;

	if (fd < 0)
		return file_error(&file);
	err = read_text(&file, fd);
	close(fd);
	err = err ?: arena_try(arena, parse_text, &file, error);
	free(file.text);
	return err;
}

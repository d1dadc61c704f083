#include "cli/capture/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/capture/decoder.h"
#include "cli/capture/reader.h"
#include "cli/files.h"
#include "cli/watch.h"

enum { LAST_WAIT_MS = 50, MOST_KEPT_OPEN = 8 };

static atomic_int open_count;

static void close_file(struct source *source)
{
	if (source->fd < 0)
		return;
	close(source->fd);
	source->fd = -1;
	open_count--;
}

static void note_kind(struct source *source, const struct stat *file)
{
	source->device = file->st_dev;
	source->inode = file->st_ino;
	source->is_stream = !S_ISREG(file->st_mode);
	if (source->is_stream) {
		widen_pipe(source->fd);
		if (isatty(source->fd))
			source->failure = "it is a terminal, not a capture";
		return;
	}
	source->file_size = file->st_size;
	if (is_standard(source->path))
		source->position = lseek(source->fd, 0, SEEK_CUR);
	posix_fadvise(source->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
}

int source_descriptor(struct source *source)
{
	struct stat file;

	if (source->fd >= 0 || source->failure)
		return source->fd;
	/* Opening a named pipe would wait for its writer, where no signal could end that. */
	source->fd = is_standard(source->path) ?
			     dup(STDIN_FILENO) :
			     open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	open_count += source->fd >= 0;
	if (source->fd < 0 || fstat(source->fd, &file))
		source->failure = strerrordesc_np(errno);
	else if (!source->has_begun)
		note_kind(source, &file);
	else if (file.st_dev != source->device || file.st_ino != source->inode)
		source->failure = "another file has taken its name";
	if (source->failure)
		close_file(source);
	return source->fd;
}

void source_close(struct source *source)
{
	decoder_free(source->decoder);
	source->decoder = NULL;
	close_file(source);
}

ssize_t read_fully_at(int fd, u8 *to, size_t size, u64 position)
{
	size_t done = 0;

	for (ssize_t got = 1; got && done < size; done += got) {
		got = TEMP_FAILURE_RETRY(pread(fd, to + done, size - done, position + done));
		if (got < 0)
			return done ? (ssize_t)done : got;
	}
	return done;
}

/* A signal can end the wait with nothing. */
static ssize_t read_stream(struct source *source, u8 *to, size_t size)
{
	ssize_t got;

	if (!watch_await(source->fd, watch_signal() ? LAST_WAIT_MS : -1))
		return 0;
	got = TEMP_FAILURE_RETRY(read(source->fd, to, size));
	source->is_drained = !got;
	return got < 0 && errno == EAGAIN ? 0 : got;
}

/* A short read may have met an error or new bytes, so only an empty one is the end. */
static ssize_t read_file(struct source *source, u8 *to, size_t size)
{
	const ssize_t got = read_fully_at(source->fd, to, size, source->position);

	source->is_drained = !got || (got > 0 && (size_t)got < size &&
				      source->position + got == source->file_size);
	if (!got && source->position < source->file_size)
		source->failure = SOURCE_HAS_SHRUNK;
	return got;
}

static size_t read_some(struct source *source, u8 *to, size_t size)
{
	ssize_t got = 0;

	if (!source->is_drained && source_descriptor(source) >= 0)
		got = (source->is_stream ? read_stream : read_file)(source, to, size);
	if (got < 0)
		source->failure = strerrordesc_np(errno);
	source->is_drained |= !!source->failure;
	source->position += MAX(got, 0);
	return MAX(got, 0);
}

/* Gives nothing only at the end. */
static size_t wait_for_some(void *context, u8 *to, size_t size)
{
	struct source *source = context;
	size_t got;

	while (!(got = read_some(source, to, size)) && !source->is_drained)
		source->is_drained = watch_is_overdue(PIPE_GRACE_MS);
	return got;
}

/* Returns how many bytes are the capture's own. */
static size_t begin(struct source *source, u8 *to, size_t size)
{
	size_t got = 0;

	source_descriptor(source);
	source->has_begun = true;
	while (got < MAGIC_SIZE && !source->is_drained)
		got += wait_for_some(source, to + got, size - got);
	if (got < MAGIC_SIZE || format_of_magic(to))
		return got;
	source->decoder = decoder_new(wait_for_some, source, to, got);
	return 0;
}

void source_read(struct source *source, u8 *to, size_t size, struct source_piece *piece)
{
	*piece = (struct source_piece){ 0 };
	if (!source->has_begun)
		piece->size = begin(source, to, size);
	else if (!source->decoder)
		piece->size = read_some(source, to, size);
	if (source->decoder)
		decoder_read(source->decoder, to, size, source->is_stream, piece);
	else
		piece->is_last = source->is_drained;
	if (piece->is_last && source->failure)
		snprintf(piece->problem, sizeof(piece->problem), "%s", source->failure);
	piece->position = source->position;
	if (open_count > MOST_KEPT_OPEN && !source->is_stream)
		close_file(source);
}

#include "cli/capture/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/capture/bytes.h"
#include "cli/files.h"
#include "cli/input.h"
#include "cli/report.h"
#include "cli/watch.h"

#define BUFFER_SIZE (128 << 10)
#define MAGIC_SIZE 4
#define LAST_WAIT_MS 50
#define GZIP_WINDOW_BITS (16 + MAX_WBITS) /* the 16 asks for gzip's header and checksum */

static size_t pending_size(const struct source *source)
{
	return source->pending.size - source->pending.pos;
}

/* Returns the number of bytes read, or -1 with errno set. A signal can end a wait with none. */
static ssize_t read_some(struct source *source, u8 *to, size_t size)
{
	ssize_t got;

	if (source->is_stream && !watch_await(source->fd, watch_signal() ? LAST_WAIT_MS : -1))
		return 0;
	got = TEMP_FAILURE_RETRY(read(source->fd, to, size));
	if (got < 0 && errno == EAGAIN)
		return 0;
	source->drained = got <= 0;
	source->position += MAX(got, 0);
	return got;
}

static const char *decode_gzip(struct source *source, ZSTD_outBuffer *out)
{
	z_stream *gzip = &source->gzip;
	int result;

	/* Tapes and some archivers pad the last member with zeros. */
	while (!source->in_frame && pending_size(source) && !source->buffer[source->pending.pos])
		source->pending.pos++;
	if (!source->in_frame && !pending_size(source))
		return NULL;
	gzip->next_in = source->buffer + source->pending.pos;
	gzip->avail_in = pending_size(source);
	gzip->next_out = (u8 *)out->dst + out->pos;
	gzip->avail_out = out->size - out->pos;
	result = inflate(gzip, Z_NO_FLUSH);
	source->pending.pos = source->pending.size - gzip->avail_in;
	out->pos = out->size - gzip->avail_out;
	source->in_frame = result != Z_STREAM_END;
	if (result == Z_STREAM_END)
		result = inflateReset(gzip);
	if (result == Z_OK || result == Z_BUF_ERROR)
		return NULL;
	return gzip->msg ?: zError(result);
}

static const char *decode_zstd(struct source *source, ZSTD_outBuffer *out)
{
	size_t result;

	if (!source->in_frame && !pending_size(source))
		return NULL;
	result = ZSTD_decompressStream(source->zstd, out, &source->pending);
	source->in_frame = result != 0;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static int choose_decoder(struct source *source)
{
	u32 magic = le32toh(load32(source->buffer, false));

	if (!memcmp(source->buffer, "\x1f\x8b", 2)) {
		source->decode = decode_gzip;
		if (inflateInit2(&source->gzip, GZIP_WINDOW_BITS) != Z_OK)
			return report_usage("out of memory");
	} else if (magic == ZSTD_MAGICNUMBER ||
		   (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
		source->decode = decode_zstd;
		source->zstd = ZSTD_createDStream();
		if (!source->zstd)
			return report_usage("out of memory");
	}
	return STATUS_DONE;
}

int source_open(struct source *source, const char *path)
{
	struct stat info;

	*source = (struct source){ .name = input_name(path) };
	/* Opening a named pipe would wait for its writer, where no signal could end that. */
	source->fd = is_standard(path) ? dup(STDIN_FILENO) :
					 open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (source->fd < 0 || fstat(source->fd, &info))
		return report_errno(source->name);
	if (isatty(source->fd))
		return report_usage("%s is a terminal, not a capture", source->name);
	if (S_ISREG(info.st_mode)) {
		source->file_size = info.st_size;
		source->position = lseek(source->fd, 0, SEEK_CUR);
		posix_fadvise(source->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	} else {
		source->is_stream = true;
		widen_pipe(source->fd);
	}
	source->pending.src = source->buffer = must_resize(NULL, BUFFER_SIZE, 1);
	while (source->pending.size < MAGIC_SIZE) {
		size_t have = source->pending.size;
		ssize_t got = read_some(source, source->buffer + have, MAGIC_SIZE - have);

		if (got < 0)
			return report_errno(source->name);
		if (source->drained || (!got && watch_signal()))
			return STATUS_DONE;
		source->pending.size += got;
	}
	return choose_decoder(source);
}

void source_close(struct source *source)
{
	if (source->decode == decode_gzip)
		inflateEnd(&source->gzip);
	if (source->decode == decode_zstd)
		ZSTD_freeDStream(source->zstd);
	free(source->buffer);
	if (source->fd >= 0)
		close(source->fd);
}

static void end_with(struct source_piece *piece, const char *problem, const char *detail)
{
	piece->is_last = true;
	snprintf(piece->problem, sizeof(piece->problem), "%s (%s)", problem, detail);
}

static void read_plain(struct source *source, ZSTD_outBuffer *out, struct source_piece *piece)
{
	ssize_t got;

	out->pos = pending_size(source);
	memcpy(out->dst, source->buffer, out->pos);
	source->pending.size = 0;
	got = read_some(source, (u8 *)out->dst + out->pos, out->size - out->pos);
	if (got < 0)
		end_with(piece, "reading failed", strerror(errno));
	out->pos += MAX(got, 0);
	piece->is_last = source->drained;
}

static void read_compressed(struct source *source, ZSTD_outBuffer *out, struct source_piece *piece)
{
	for (;;) {
		const char *damage = source->decode(source, out);
		ssize_t got;

		if (damage) {
			end_with(piece, "decompression failed", damage);
			return;
		}
		if (out->pos == out->size)
			return;
		if (pending_size(source))
			continue;
		if (out->pos && !source->file_size)
			return;
		got = read_some(source, source->buffer, BUFFER_SIZE);
		source->pending = (ZSTD_inBuffer){ source->buffer, MAX(got, 0), 0 };
		if (got < 0)
			end_with(piece, "reading failed", strerror(errno));
		else if (source->drained && source->in_frame)
			end_with(piece, "the file is cut off", "its compressed data is incomplete");
		piece->is_last = source->drained;
		if (got <= 0)
			return;
	}
}

void source_read(struct source *source, u8 *to, size_t size, struct source_piece *piece)
{
	ZSTD_outBuffer out = { .size = size };

	out.dst = to;
	*piece = (struct source_piece){ 0 };
	if (source->decode)
		read_compressed(source, &out, piece);
	else
		read_plain(source, &out, piece);
	piece->size = out.pos;
	piece->position = source->position;
}

bool source_is_seekable(const struct source *source)
{
	return source->file_size && !source->decode && !pending_size(source);
}

void source_read_at(const struct source *source, u64 position, u8 *to, size_t size,
		    struct source_piece *piece)
{
	*piece = (struct source_piece){ .position = position };
	while (piece->size < size && !piece->is_last) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(source->fd, to + piece->size, size - piece->size, piece->position));

		if (got < 0)
			end_with(piece, "reading failed", strerror(errno));
		piece->is_last = got <= 0;
		piece->size += MAX(got, 0);
		piece->position += MAX(got, 0);
	}
}

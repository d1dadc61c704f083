#include "cli/output/split.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/feed/convert.h"

/* A file is written once it has the first of these waiting, and all once they have the second. */
enum { FILE_PENDING = 256 << 10, TOTAL_PENDING = 64 << 20 };

struct file_identity {
	dev_t device;
	ino_t inode;
	const char *path;
};

static int by_identity(const void *left, const void *right)
{
	const struct file_identity *a = left, *b = right;

	return ORDER(a->device, b->device) ?: ORDER(a->inode, b->inode);
}

/* Makes the file if it is new, which alone tells what its name means, but empties none. */
static int identify(const char *path, struct stat *status)
{
	int fd;

	if (!stat(path, status))
		return STATUS_DONE;
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	return fd < 0 || close(fd) || stat(path, status) ? report_errno(path) : STATUS_DONE;
}

/* Links can make two names one file, and so can a file system that ignores case. */
static int check_apart(struct split *split)
{
	const struct capture_job *job = split->job;
	struct file_identity *seen = must_resize(NULL, job->split_count, sizeof(*seen));
	int status = STATUS_DONE;
	size_t count = 0;

	for (size_t i = 0; i < job->split_count && !status; i++) {
		struct stat file = { 0 };

		status = identify(job->split_paths[i], &file);
		split->files[i].stays_open = !S_ISREG(file.st_mode);
		if (!S_ISCHR(file.st_mode))
			seen[count++] = (struct file_identity){ file.st_dev, file.st_ino,
								job->split_paths[i] };
	}
	qsort(seen, count, sizeof(*seen), by_identity);
	for (size_t i = 1; i < count && !status; i++)
		if (!by_identity(&seen[i - 1], &seen[i]))
			status = report_usage("%s and %s are the same file", seen[i - 1].path,
					      seen[i].path);
	free(seen);
	return status;
}

/* Each time adds a part to a compressed file, so that only one compressor is alive at once. */
static int put(struct split_file *file, const struct bytes *bytes)
{
	struct sink *sink = &file->sink;
	int status = sink->fd < 0 ? sink_open(sink, sink->path, O_APPEND) : STATUS_DONE;

	status = status ?: sink_write(sink, bytes->data, bytes->size);
	return (file->stays_open ? sink_flush(sink) : sink_close(sink)) ?: status;
}

int split_create(struct split *split)
{
	const struct capture_job *job = split->job;
	int status;

	if (split->files)
		return STATUS_DONE;
	split->files = must_resize(NULL, job->split_count, sizeof(*split->files));
	for (size_t i = 0; i < job->split_count; i++)
		split->files[i] = (struct split_file){ .sink.fd = -1 };
	status = check_apart(split);
	for (size_t i = 0; i < job->split_count && !status; i++)
		status = sink_open(&split->files[i].sink, job->split_paths[i], O_TRUNC) ?:
				 put(&split->files[i], &split->early_notes);
	return status;
}

static int flush(struct split *split, struct split_file *file)
{
	const int status = file->pending.size ? put(file, &file->pending) : STATUS_DONE;

	split->pending_bytes -= file->pending.size;
	free(file->pending.data);
	file->pending = (struct bytes){ 0 };
	return status;
}

/* One file that fails does not cost the others their packets. */
static int flush_all(struct split *split)
{
	int status = STATUS_DONE;

	for (size_t i = 0; split->pending_bytes; i++)
		status = flush(split, &split->files[i]) ?: status;
	return status;
}

static int add(struct split *split, struct split_file *file, const struct bytes *records)
{
	bytes_append(&file->pending, records->data, records->size);
	split->pending_bytes += records->size;
	if (split->pending_bytes > TOTAL_PENDING)
		return flush_all(split);
	return file->pending.size > FILE_PENDING ? flush(split, file) : STATUS_DONE;
}

static int add_note(struct split *split, const struct bytes *note)
{
	int status = STATUS_DONE;

	if (!split->files)
		bytes_append(&split->early_notes, note->data, note->size);
	for (size_t i = 0; split->files && i < split->job->split_count && !status; i++)
		status = add(split, &split->files[i], note);
	return status;
}

static struct bytes snap(struct split *split, const u8 *bytes)
{
	const struct record record = records_next(&split->records, bytes);

	split->snapped.size = 0;
	records_put_snapped(&split->records, &record, split->job->output_rules.snap_length,
			    &split->snapped);
	return split->snapped;
}

int split_write(struct split *split, const struct chunk *chunk, bool is_urgent)
{
	int status = STATUS_DONE;

	for (size_t i = 0; i < chunk->share_count && !status; i++) {
		const struct share *share = &chunk->shares[i];
		struct bytes records = { chunk->bytes + share->span.offset,
					 .size = share->span.size };

		if (split->job->output_rules.snap_length)
			records = snap(split, records.data);
		status = share->verdict ? add(split, &split->files[share->verdict - 1], &records) :
					  add_note(split, &records);
	}
	return status ?: is_urgent ? flush_all(split) : STATUS_DONE;
}

int split_convert(struct split *split)
{
	int status = flush_all(split);

	split->early_notes.size = 0;
	for (size_t i = 0; split->files && i < split->job->split_count && !status; i++)
		status = convert_to_pcapng(&split->files[i].sink);
	return status;
}

int split_close(struct split *split)
{
	int status = flush_all(split);

	for (size_t i = 0; split->files && i < split->job->split_count; i++)
		status = sink_close(&split->files[i].sink) ?: status;
	records_release(&split->records);
	free(split->snapped.data);
	free(split->files);
	free(split->early_notes.data);
	return status;
}

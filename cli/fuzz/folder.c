#include "cli/fuzz/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pcap/dlt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/fuzz/digest.h"
#include "cli/input.h"

#define LABEL "kelp fuzz: "

/* AFL++ adds long names of its own. */
enum { MAX_FOLDER_NAME = PATH_MAX / 2, OPEN_FOLDERS = 8 };

struct path folder_path(const struct folder *folder, const char *format, ...)
{
	struct path path;
	const int start = snprintf(path.text, sizeof(path.text), "%s/", folder->name);
	va_list values;

	va_start(values, format);
	vsnprintf(path.text + start, sizeof(path.text) - start, format, values);
	va_end(values);
	return path;
}

static int is_visible(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Calls @visit for each name in the folder @path, in order, until that fails. */
static int visit_names(const char *path, int (*visit)(void *context, const char *name),
		       void *context)
{
	struct dirent **entries;
	const int count = scandir(path, &entries, is_visible, alphasort);
	int status = STATUS_DONE;

	if (count < 0)
		return report_errno(path);
	for (int i = 0; i < count; i++) {
		status = status ?: visit(context, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return status;
}

static int make_folder(const char *path)
{
	return mkdir(path, 0777) && errno != EEXIST ? report_errno(path) : STATUS_DONE;
}

/* A file system of its own is as good as empty. */
static int refuse_stranger(void *context, const char *name)
{
	const struct folder *folder = context;

	if (!strcmp(name, "lost+found"))
		return STATUS_DONE;
	return report_usage(
		"%s holds %s, and is not the folder of a fuzzing job; give another with -o",
		folder->name, name);
}

static int claim(struct folder *folder, const char *program)
{
	const struct path path = folder_path(folder, "job");
	char line[sizeof(LABEL) + KELP_MAX_NAME + 1];

	if (access(path.text, F_OK) && visit_names(folder->name, refuse_stranger, folder))
		return STATUS_BAD_INPUT;
	folder->label = fopen(path.text, "a+e");
	if (!folder->label)
		return report_errno(path.text);
	if (flock(fileno(folder->label), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return report_usage("another kelp fuzz is using %s", folder->name);
	if (!fgets(line, sizeof(line), folder->label)) {
		fprintf(folder->label, LABEL "%.*s\n", KELP_MAX_NAME, program);
		return fflush(folder->label) ? report_errno(path.text) : STATUS_DONE;
	}
	if (strncmp(line, LABEL, strlen(LABEL)) != 0)
		return refuse_stranger(folder, "job");
	if (!strncmp(input_trim(strtok(line, "\r\n") + strlen(LABEL) - 1), program, KELP_MAX_NAME))
		return STATUS_DONE;
	return report_usage(
		"%s is the folder of a job for the program %s, not %s; give another with -o",
		folder->name, line + strlen(LABEL), program);
}

static int remove_entry(const char *path, UNUSED const struct stat *file, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static int move_to_past(void *context, const char *name)
{
	const struct path path = folder_path(context, "findings/%s", name);

	return rename(path.text, folder_path(context, "past/%s", name).text) ?
		       report_errno(path.text) :
		       STATUS_DONE;
}

static int prepare_parts(struct folder *folder)
{
	static const char *const parts[] = { "inputs", "findings", "past", "afl", "afl/seeds" };
	const struct path afl = folder_path(folder, "afl");
	int status = STATUS_DONE;

	if (nftw(afl.text, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
		return report_errno(afl.text);
	for (size_t i = 0; i < ARRAY_SIZE(parts) && !status; i++)
		status = make_folder(folder_path(folder, "%s", parts[i]).text);
	return status ?: visit_names(folder_path(folder, "findings").text, move_to_past, folder);
}

int folder_open(struct folder *folder, const char *name, const char *program)
{
	size_t length = strlen(name);

	if (length > MAX_FOLDER_NAME || !length || is_standard(name))
		return report_usage("-o needs the name of a folder, of up to %d bytes",
				    MAX_FOLDER_NAME);
	folder->name = must_copy(name);
	while (length > 1 && name[length - 1] == '/')
		folder->name[--length] = '\0';
	return make_folder(name) ?: claim(folder, program) ?: prepare_parts(folder);
}

void folder_close(struct folder *folder)
{
	if (folder->label)
		fclose(folder->label);
	free(folder->name);
}

/* The size comes first in the name, so that names sort by it. A file that is cut off still decodes.
 */
int folder_keep(const struct folder *folder, const char *part, const u8 *bytes, size_t size)
{
	const struct path path = folder_path(folder, "%s/%06zu-%016llx", part, size,
					     (unsigned long long)digest_bytes(0, bytes, size));
	struct text_file file = { .path = path.text };
	struct stat old;
	int status;

	if (!stat(path.text, &old) && (size_t)old.st_size == size)
		return STATUS_DONE;
	status = text_file_open(&file);
	if (!status)
		fwrite(bytes, 1, size, file.stream);
	return text_file_close(&file, status);
}

struct reading {
	const struct folder *folder;
	int (*take)(void *context, const u8 *bytes, size_t size);
	void *context;
};

static int read_input(void *context, const char *name)
{
	enum { MOST_BYTES = 1 << 20 };
	const struct reading *reading = context;
	struct kelp_buffer input;
	const int status =
		input_read(folder_path(reading->folder, "inputs/%s", name).text, MOST_BYTES, &input) ?:
			reading->take(reading->context, (const u8 *)input.data, input.size);

	free(input.data);
	return status;
}

int folder_read_inputs(const struct folder *folder,
		       int (*take)(void *context, const u8 *bytes, size_t size), void *context)
{
	return visit_names(folder_path(folder, "inputs").text, read_input,
			   &(struct reading){ folder, take, context });
}

int packet_file_begin(struct replacement *file, const char *path)
{
	enum { NANOSECONDS = 0xa1b23c4d, VERSION_2_4 = 4 << 16 | 2, SNAP_LENGTH = 262144 };
	const u32 header[] = { NANOSECONDS, VERSION_2_4, 0, 0, SNAP_LENGTH, DLT_EN10MB };
	int status;

	*file = (struct replacement){ .file.path = path };
	status = replacement_open(file);
	if (!status)
		fwrite(header, sizeof(header), 1, file->file.stream);
	return status;
}

void packet_file_add(struct replacement *file, const struct arrivals *arrivals)
{
	for (u32 i = 0; i < arrivals->count; i++) {
		const struct frame *frame = arrivals->frames[i];
		const u32 header[] = { (u32)(arrivals->times_ns[i] / SECOND_NS),
				       arrivals->times_ns[i] % SECOND_NS, frame->len, frame->len };

		fwrite(header, sizeof(header), 1, file->file.stream);
		fwrite(frame->bytes, 1, frame->len, file->file.stream);
	}
}

#include "cli/run/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/replacement.h"
#include "cli/report.h"

static bool goes_on_in_place(const struct args *args)
{
	const char *from = args->option[OPT_RESTORE], *to = args->option[OPT_SAVE];
	struct stat old, new;

	if (!from || !to || is_standard(from) || is_standard(to))
		return false;
	return !strcmp(from, to) || (!stat(from, &old) && !stat(to, &new) &&
				     old.st_dev == new.st_dev &&old.st_ino == new.st_ino);
}

const char *saved_input(const struct args *args)
{
	return goes_on_in_place(args) ? NULL : args->option[OPT_RESTORE];
}

static int report_if(int err, struct kelp *const *handles)
{
	return err ? report_error(kelp_last_error(handles[0])) : STATUS_DONE;
}

static int restore_from_stdin(struct kelp *const *handles, size_t count)
{
	struct kelp_buffer state = { 0 };
	const int status =
		input_read("-", KELP_MAX_SAVED, &state) ?:
			report_if(kelp_restore_bytes(handles, count, state.data, state.size),
				  handles);

	free(state.data);
	return status;
}

/* Some programs cannot be saved, whatever their state. A restore finds that out too. */
static int rehearse(struct kelp *const *handles, size_t count)
{
	struct kelp_buffer state;
	const int err = kelp_save_bytes(handles, count, &state);

	free(state.data);
	return report_if(err, handles);
}

int saved_restore(const struct args *args, struct kelp *const *handles, size_t count)
{
	const char *path = args->option[OPT_RESTORE];

	if (goes_on_in_place(args) && access(path, F_OK) && errno == ENOENT) {
		report("%s does not exist yet, so this run starts afresh", path);
		path = NULL;
	}
	if (!path)
		return args->option[OPT_SAVE] ? rehearse(handles, count) : STATUS_DONE;
	return is_standard(path) ? restore_from_stdin(handles, count) :
				   report_if(kelp_restore_all(handles, count, path), handles);
}

int saved_try(const struct args *args)
{
	const char *path = args->option[OPT_SAVE];
	struct statx file;

	if (!path)
		return STATUS_DONE;
	if (is_standard(path))
		return isatty(STDOUT_FILENO) ? report_usage("saved state is not for a terminal") :
					       STATUS_DONE;
	if (!statx(AT_FDCWD, path, 0, STATX_TYPE, &file) && S_ISREG(file.stx_mode) &&
	    file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return report_usage("%s is mounted on its own, so it cannot be replaced at one "
				    "stroke; mount its folder",
				    path);
	return replacement_try(path);
}

static int save_to_stream(const char *path, struct kelp *const *handles, size_t count)
{
	struct text_file file = { .path = path };
	struct kelp_buffer state;
	const int status = report_if(kelp_save_bytes(handles, count, &state), handles) ?:
				   text_file_open(&file);

	if (!status)
		fwrite(state.data, 1, state.size, file.stream);
	free(state.data);
	return text_file_close(&file, status);
}

int saved_write(const struct args *args, struct kelp *const *handles, size_t count, bool is_partial)
{
	const char *path = args->option[OPT_SAVE];
	char partial[PARTIAL_PATH_SIZE];
	struct stat old;
	int status;

	if (!path)
		return STATUS_DONE;
	if (is_standard(path) || (!stat(path, &old) && !S_ISREG(old.st_mode)))
		return save_to_stream(path, handles, count);
	if (!is_partial || !partial_path(path, partial))
		return report_if(kelp_save_all(handles, count, path), handles);
	status = report_if(kelp_save_all(handles, count, partial), handles);
	if (!status)
		report_partial(path, partial);
	return status;
}

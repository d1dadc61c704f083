#include "cli/feed/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/feed/moment.h"
#include "cli/files.h"
#include "cli/input.h"
#include "cli/output/sink.h"
#include "cli/report.h"

#define MAX_LIST_SIZE (256 << 20)

/* @file is NULL if there is none, which reading it will tell in its turn. */
static struct input_file *add_file(struct inputs *inputs, const char *path, const struct stat *file)
{
	inputs->files =
		must_resize(inputs->files, BIT(log2_up(inputs->count + 1)), sizeof(*inputs->files));
	inputs->files[inputs->count] = (struct input_file){
		.path = must_copy(path),
		.size = file && S_ISREG(file->st_mode) ? file->st_size : 0,
		.is_stream = file && !S_ISREG(file->st_mode),
	};
	if (file)
		files_note_input(file, "the capture");
	return &inputs->files[inputs->count++];
}

/* Such as a.pcap, a.pcap12 and a.cap.gz, but not a.pcap.md5. */
static bool is_named_as_capture(const char *name)
{
	static const char *const endings[] = { ".pcap", ".pcapng", ".cap", ".ntar" };
	size_t length = strlen(name) - sink_suffix_length(name);

	while (length && strchr("0123456789.", name[length - 1]))
		length--;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (length >= strlen(endings[i]) && !strncasecmp(name + length - strlen(endings[i]),
								 endings[i], strlen(endings[i])))
			return true;
	return false;
}

/* An empty one may be what the shell has made for this command's output. */
static void add_entry(struct inputs *inputs, const char *path)
{
	struct stat file;
	const bool exists = !stat(path, &file);

	if (exists && S_ISDIR(file.st_mode))
		report("%s: a folder inside a folder is not read", path);
	else if (exists && !S_ISREG(file.st_mode))
		report("%s: not a regular file, so it is not read", path);
	else if (!exists || (file.st_size && !files_input_role(&file)))
		add_file(inputs, path, exists ? &file : NULL)->may_be_stray =
			!is_named_as_capture(path);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int add_folder(struct inputs *inputs, const char *folder)
{
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	struct dirent **entries;
	const int count = scandir(folder, &entries, is_visible, versionsort);

	if (count < 0)
		return report_errno(folder);
	for (int i = 0; i < count; i++) {
		char path[PATH_MAX + NAME_MAX + 2];

		snprintf(path, sizeof(path), "%s%s%s", folder, slash, entries[i]->d_name);
		add_entry(inputs, path);
		free(entries[i]);
	}
	free((void *)entries);
	return STATUS_DONE;
}

static int add_existing(struct inputs *inputs, const char *path)
{
	struct stat file;
	const bool exists = !stat(path, &file);

	if (exists && S_ISDIR(file.st_mode))
		return add_folder(inputs, path);
	add_file(inputs, path, exists ? &file : NULL);
	return STATUS_DONE;
}

static int add_stdin(struct inputs *inputs)
{
	struct stat file;

	if (inputs->has_stdin)
		return report_usage("standard input can be read only once");
	if (fstat(STDIN_FILENO, &file))
		return report_errno("standard input");
	inputs->has_stdin = true;
	add_file(inputs, "-", S_ISREG(file.st_mode) ? &file : NULL)->is_stream =
		!S_ISREG(file.st_mode);
	return STATUS_DONE;
}

/* A pattern that the shell has left alone is not held to its limit on a command's length. */
static int add_name(struct inputs *inputs, const char *name)
{
	glob_t matches = { 0 };
	int status = STATUS_DONE;

	if (is_standard(name))
		return add_stdin(inputs);
	if (!strpbrk(name, "*?[") || !access(name, F_OK) || glob(name, 0, NULL, &matches))
		status = add_existing(inputs, name);
	for (size_t i = 0; i < matches.gl_pathc && !status; i++)
		status = add_existing(inputs, matches.gl_pathv[i]);
	globfree(&matches);
	return status;
}

/* A name means what it says if there is such a file. Otherwise it is tidied. */
static int add_line(struct inputs *inputs, char *line)
{
	char *end = line + strlen(line);

	if (access(line, F_OK)) {
		line += strspn(line, " \t");
		while (end > line && strchr(" \t", end[-1]))
			*--end = '\0';
	}
	if (!*line || (*line == '#' && access(line, F_OK)))
		return STATUS_DONE;
	return add_name(inputs, line);
}

static int add_list(struct inputs *inputs, const char *path)
{
	struct kelp_buffer list;
	struct stat file;
	char *rest;
	int status;

	if (is_standard(path) && inputs->has_stdin)
		return report_usage("standard input can be read only once");
	inputs->has_stdin |= is_standard(path);
	status = input_read(path, MAX_LIST_SIZE, &list);
	if (status)
		return status;
	if (!is_standard(path) && !stat(path, &file))
		files_note_input(&file, "-V");
	if (strlen(list.data) < list.size)
		status = report_usage(
			"%s: -V needs a text in UTF-8, with a file's name on each line",
			input_name(path));
	rest = list.data +
	       (strncmp(list.data, UTF8_MARK, strlen(UTF8_MARK)) ? 0 : strlen(UTF8_MARK));
	while (rest && !status)
		status = add_line(inputs, strsep(&rest, "\r\n"));
	free(list.data);
	return status;
}

static int read_time(const struct args *args, enum option_id id, u64 *ns)
{
	const char *problem = args->option[id] ? moment_parse(args->option[id], ns) : NULL;

	return problem ? report_usage("--%s: '%s' %s", args_name(id), args->option[id], problem) :
			 STATUS_DONE;
}

static int read_window(const struct args *args, struct time_window *window)
{
	if (read_time(args, OPT_FROM, &window->from_ns) || read_time(args, OPT_TO, &window->to_ns))
		return STATUS_BAD_INPUT;
	if (!args->option[OPT_TO])
		return STATUS_DONE;
	if (window->to_ns < window->from_ns)
		return report_usage("--to lies before --from");
	if (!window->to_ns)
		*window = (struct time_window){ 1, 1 }; /* which holds no time either */
	return STATUS_DONE;
}

/* A lone file that cannot be read is refused before any work is done. */
static int check_list(struct inputs *inputs, const char *first_name)
{
	const char *lone = inputs->count == 1 ? inputs->files->path : NULL;

	if (!inputs->count)
		return report_usage("%s: there is no capture in it", input_name(first_name));
	inputs->name = lone ? input_name(lone) : "the input";
	return lone && !is_standard(lone) && access(lone, R_OK) ? report_errno(lone) : STATUS_DONE;
}

int inputs_open(struct inputs *inputs, const struct args *args)
{
	const char *list = args->option[OPT_FILE_LIST];
	int status;

	*inputs = (struct inputs){ 0 };
	if (args->option[OPT_INTERFACE])
		return args_refuse(args, OPTIONS(INPUT_OPTIONS), "does not go with -i");
	if (!inputs_are_given(args))
		return args_refuse(args, OPTIONS(INPUT_OPTIONS), "needs a capture (-r FILE)");
	status = read_window(args, &inputs->window);
	for (int i = 0; i < args->times[OPT_READ] && !status; i++)
		status = add_name(inputs, args->values[OPT_READ][i]);
	if (list && !status)
		status = add_list(inputs, list);
	return status ?: check_list(inputs, list ?: args->option[OPT_READ]);
}

void inputs_release(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->count; i++)
		free(inputs->files[i].path);
	free(inputs->files);
}

bool inputs_can_be_read_again(const struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->count; i++)
		if (inputs->files[i].is_stream)
			return false;
	return inputs->count;
}

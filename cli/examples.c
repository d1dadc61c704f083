#include "cli/examples.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/report.h"

/* A folder hides no example, and a dangling link is a file that has gone missing. */
static bool names_no_file(const char *name)
{
	struct stat file;

	return !strchr(name, '/') && (lstat(name, &file) || S_ISDIR(file.st_mode));
}

/* The folders are found from the command's own, so that an installation can move. */
static bool find(const char *name, const char *ending, char path[PATH_MAX])
{
	static const char *const folders[] = { EXAMPLES_FROM_BINDIR, "examples" };
	char command[PATH_MAX] = "";

	if (readlink("/proc/self/exe", command, sizeof(command) - 1) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (snprintf(path, PATH_MAX, "%.*s%s/%s%s", folder_length(command), command,
			     folders[i], name, ending) < PATH_MAX &&
		    !access(path, R_OK))
			return true;
	return false;
}

static bool names_maps_of(const char *maps, const char *name)
{
	const size_t length = strlen(name);

	return !strncmp(maps, name, length) && (!maps[length] || !strcmp(maps + length, ".json"));
}

static void resolve_maps(const char **maps, const char *name, struct example *example)
{
	if (!names_maps_of(*maps, name) || !names_no_file(*maps) ||
	    !find(name, ".json", example->maps))
		return;
	/* Whoever writes the ending may have meant a file of their own. */
	if (strcmp(*maps, name) != 0)
		report("note: there is no %s here, so this uses the example's", *maps);
	*maps = example->maps;
}

bool example_find_program(const char *name, char path[PATH_MAX])
{
	return names_no_file(name) && find(name, ".bpf.o", path);
}

void example_resolve(struct args *args, struct example *example)
{
	const char *name = args->operands[0];

	if (args->option[OPT_EXPRESSION] || !example_find_program(name, example->program))
		return;
	args->operands[0] = example->program;
	for (int i = 0; i < args->times[OPT_MAPS]; i++)
		resolve_maps(&args->values[OPT_MAPS][i], name, example);
}

#include "tests/support/test.h"

#include <ftw.h>
#include <search.h>
#include <unistd.h>

static char *scratch_dir;
static void *scratch_paths; /* a tsearch() tree */
static pid_t scratch_owner;

void require_path(const char *path)
{
	if (access(path, R_OK)) {
		print_message("skipped: %s is not there\n", path);
		skip();
	}
}

void require_package(const char *package, bool is_installed)
{
	if (is_installed)
		return;
	if (!strcmp(getenv("CI") ?: "", "true"))
		fail_msg("%s is not installed, and with CI=true it must be", package);
	print_message("skipped: %s is not installed\n", package);
	skip();
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static void remove_scratch(void)
{
	if (getpid() == scratch_owner)
		nftw(scratch_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

const char *scratch_path(const char *name)
{
	char *path, **known;

	if (!scratch_dir) {
		assert_true(asprintf(&scratch_dir, "%s/kelp-XXXXXX", getenv("TMPDIR") ?: "/tmp") >
			    0);
		assert_non_null(mkdtemp(scratch_dir));
		scratch_owner = getpid();
		atexit(remove_scratch);
	}
	assert_true(asprintf(&path, "%s/%s", scratch_dir, name) > 0);
	known = tsearch(path, &scratch_paths, compare_paths);
	assert_non_null(known);
	if (*known != path)
		free(path);
	return *known;
}

const char *scratch_file(const char *name, const void *bytes, size_t size)
{
	const char *path = scratch_path(name);
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
	return path;
}

char *read_whole_file(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re"), *copy;
	char piece[16384], *bytes;
	size_t length, total;

	if (!file)
		fail_msg("cannot open %s", path);
	copy = open_memstream(&bytes, &total);
	assert_non_null(copy);
	do {
		length = fread(piece, 1, sizeof(piece), file);
		fwrite(piece, 1, length, copy);
	} while (!feof(file) && !ferror(file));
	assert_false(ferror(file));
	fclose(file);
	assert_int_equal(fclose(copy), 0);
	if (size)
		*size = total;
	return bytes;
}

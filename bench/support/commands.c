#include "bench/support/commands.h"

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "kelp-bench-XXXXXX";

pid_t process_spawn(const struct process *process, int messages)
{
	posix_spawn_file_actions_t actions;
	int failure;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	if (messages < 0)
		posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	else
		posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, process->output ?: "/dev/null",
					 O_WRONLY | O_CREAT | O_TRUNC, 0600);
	failure = posix_spawnp(&pid, process->argv[0], &actions, NULL, (char *const *)process->argv,
			       environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		errx(1, "cannot run %s: %s", process->argv[0], strerror(failure));
	return pid;
}

static double cpu_seconds(const struct rusage *usage)
{
	return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
	       (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e-6;
}

void process_wait(struct process *process, pid_t pid)
{
	struct rusage usage;
	int status;

	if (wait4(pid, &status, 0, &usage) < 0 || status)
		errx(1, "%s %s failed", process->argv[0], process->argv[1]);
	process->peak_kib = MAX(process->peak_kib, usage.ru_maxrss);
	process->last_cpu_seconds = cpu_seconds(&usage);
	process->cpu_seconds += process->last_cpu_seconds;
}

void process_run(struct process *process)
{
	const double start = now_seconds();

	process_wait(process, process_spawn(process, -1));
	process->slowest_seconds = MAX(process->slowest_seconds, now_seconds() - start);
}

/* A worker that outlives the command becomes our child, so that its time counts too. */
static void run_with_orphans(void *context)
{
	struct process *process = context;
	struct rusage usage;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	process_run(process);
	while (wait3(NULL, 0, &usage) > 0)
		process->last_cpu_seconds += cpu_seconds(&usage);
}

static void run(void *context)
{
	process_run(context);
}

/* Freeing the last run's pages is no part of the job. */
static void remove_output(void *context)
{
	const struct process *process = context;

	if (process->output)
		unlink(process->output);
}

struct rival process_rival(struct process *process)
{
	return (struct rival){ .run = run, .context = process, .prepare = remove_output };
}

struct rival process_cpu_rival(struct process *process)
{
	return (struct rival){ run_with_orphans, process, remove_output,
			       .own_seconds = &process->last_cpu_seconds };
}

static void remove_scratch_folder(void)
{
	if (chdir(".."))
		warn("%s", folder);
	else
		process_run(&(struct process){ .argv = ARGV("rm", "-r", folder) });
}

void enter_scratch_folder(void)
{
	if (chdir(getenv("TMPDIR") ?: "/tmp") || !mkdtemp(folder) || chdir(folder))
		err(1, "temporary folder");
	atexit(remove_scratch_folder);
}

FILE *file_begin(const char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		err(1, "%s", path);
	return file;
}

/* Synced, so that writing it back does not disturb the timings. */
void file_end(FILE *file)
{
	if (fflush(file) || ferror(file) || fsync(fileno(file)) || fclose(file))
		err(1, "writing a file in %s", folder);
}

void *file_map(const char *path, size_t *size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *bytes = MAP_FAILED;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status))
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	*size = status.st_size;
	return bytes;
}

void file_read_back(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
		err(1, "%s", path);
	close(fd);
	process_run(&(struct process){ .argv = ARGV("cat", path) });
}

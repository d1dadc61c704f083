#include "tests/support/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

struct outcome run_program(const char *const argv[])
{
	static char *out, *err;
	const char *out_path = scratch_path(".stdout"), *err_path = scratch_path(".stderr");
	const int create = O_WRONLY | O_CREAT | O_TRUNC;
	posix_spawn_file_actions_t actions;
	struct outcome outcome;
	int status;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out_path, create, 0600);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err_path, create, 0600);
	status = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (status)
		fail_msg("cannot run %s: %s", argv[0], strerror(status));
	assert_int_equal(waitpid(pid, &status, 0), pid);

	free(out);
	free(err);
	outcome.out = out = read_whole_file(out_path, &outcome.out_size);
	outcome.err = err = read_whole_file(err_path, NULL);
	outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return outcome;
}

struct outcome run_shell(const char *format, ...)
{
	static const char script[] = "cd \"$1\" && PATH=\"$2:$PATH\" && eval \"$3\"";
	struct outcome outcome;
	va_list values;
	char *line;
	int length;

	va_start(values, format);
	length = vasprintf(&line, format, values);
	va_end(values);
	assert_true(length >= 0);
	outcome = run_program((const char *const[]){ "bash", "-o", "pipefail", "-c", script, "bash",
						     scratch_path(""), command_dir(), line, NULL });
	free(line);
	return outcome;
}

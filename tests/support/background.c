#include "tests/support/background.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/test.h"

/* A command that hangs ends, and so fails its test. */
enum { MOST_SECONDS = 120 };

static void start(struct background *command, const char *arguments, const int messages[2])
{
	char line[1024];
	sigset_t statistics;
	int input[2];

	snprintf(line, sizeof(line), "cd '%s' && exec '%s' %s", scratch_path(""), KELP_COMMAND,
		 arguments);
	assert_int_equal(pipe2(input, O_CLOEXEC), 0);
	sigemptyset(&statistics);
	sigaddset(&statistics, SIGUSR1);
	sigprocmask(SIG_BLOCK, &statistics, NULL);
	*command = (struct background){ .pid = fork(), .input = input[1], .messages = messages[0] };
	if (!command->pid) {
		dup2(input[0], STDIN_FILENO);
		dup2(messages[1], STDERR_FILENO);
		alarm(MOST_SECONDS);
		_exit(execlp("bash", "bash", "-c", line, NULL));
	}
	close(input[0]);
	close(messages[1]);
}

void background_start(struct background *command, const char *arguments)
{
	int messages[2];

	assert_int_equal(pipe2(messages, O_CLOEXEC), 0);
	start(command, arguments, messages);
}

void background_start_on_terminal(struct background *command, const char *arguments)
{
	int messages[2];

	if (openpty(&messages[0], &messages[1], NULL, NULL, NULL))
		skip_because("this needs a pseudo-terminal");
	start(command, arguments, messages);
}

void background_read(struct background *command, char last)
{
	char *at = memset(command->text, 0, sizeof(command->text));

	while (at < command->text + sizeof(command->text) - 1 &&
	       read(command->messages, at, 1) == 1 && *at != last)
		at++;
}

void background_await(struct background *command, const char *part)
{
	do {
		background_read(command, '\n');
		assert_true(*command->text);
	} while (!strstr(command->text, part));
}

/* Not just any child: LeakSanitizer has one too, and would wait for it for ever. */
bool background_kill_worker(const struct background *command)
{
	return !run_shell("for child in $(cat /proc/%d/task/*/children); do "
			  "grep -q kelp-worker /proc/$child/cmdline && kill -KILL $child && exit; "
			  "done; exit 1",
			  command->pid)
			.status;
}

int background_end(struct background *command, int signal)
{
	int status;

	kill(command->pid, signal);
	background_read(command, 0);
	assert_int_equal(waitpid(command->pid, &status, 0), command->pid);
	close(command->messages);
	close(command->input);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

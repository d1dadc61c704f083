#include "fuzz/shrink.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "fuzz/text.h"

enum { MOST_LINES = 1 << 12, FEW_LINES = 4 };

/* Shrinking a hang waits at nearly every try, so it is less patient, and gives up in the end. */
enum { HANG_SECONDS = 20, TRY_SECONDS = 2, SHRINKING_SECONDS = 60 };

/* How a failure's message starts, up to its first number. */
struct symptom {
	char words[64];
};

bool fails_in_child(void (*job)(void *), void *arg, int log)
{
	static const int faults[] = { SIGSEGV, SIGILL, SIGBUS, SIGFPE };
	pid_t child;
	int status;

	fflush(NULL);
	child = fork();
	require(child >= 0, "cannot fork: %m");
	if (child)
		return waitpid(child, &status, 0) != child || status;
	/* A test framework's handlers would carry on with its other tests in this process. */
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		signal(faults[i], SIG_DFL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	dup2(log, STDERR_FILENO);
	job(arg);
	_exit(0);
}

static void end_after(int seconds)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = seconds }, NULL);
}

void limit_processor_time(void)
{
	end_after(HANG_SECONDS);
}

static void run_text(void *text)
{
	end_after(TRY_SECONDS);
	fuzz_assembly(text, strlen(text));
}

static bool text_fails(char *text, struct symptom *symptom)
{
	const int log = memfd_create("log", 0);
	const bool fails = fails_in_child(run_text, text, log);

	*symptom = (struct symptom){ 0 };
	require(pread(log, symptom->words, sizeof(symptom->words) - 1, 0) >= 0, "no log: %m");
	symptom->words[strcspn(symptom->words, "0123456789")] = '\0';
	close(log);
	return fails;
}

static size_t skip_lines(const char *text, size_t at, size_t lines)
{
	while (lines-- && text[at]) {
		at += strcspn(text + at, "\n");
		at += text[at] == '\n';
	}
	return at;
}

/* Tries without each run of so many @lines after the first, and says whether any could go. */
static bool drop_lines(char *text, size_t lines, const struct symptom *wanted, time_t deadline)
{
	char *shorter = strdup(text);
	bool has_dropped = false;

	require(shorter, "out of memory");
	for (size_t at = skip_lines(text, 0, 1); text[at] && time(NULL) < deadline;) {
		const char *end =
			stpcpy(mempcpy(shorter, text, at), text + skip_lines(text, at, lines));
		struct symptom symptom;

		if (text_fails(shorter, &symptom) && !strcmp(symptom.words, wanted->words)) {
			memcpy(text, shorter, end + 1 - shorter);
			has_dropped = true;
		} else {
			at = skip_lines(text, at, lines <= FEW_LINES ? 1 : lines);
		}
	}
	free(shorter);
	return has_dropped;
}

bool shrink_to_assembly(const struct fuzz_target *target, const u8 *bytes, size_t size, FILE *out)
{
	const time_t deadline = time(NULL) + SHRINKING_SECONDS;
	struct symptom symptom;
	struct text text;
	bool fails;

	if (!target->show)
		return false;
	target->show(bytes, size, text_open(&text));
	fflush(text.stream);
	fails = text_fails(text.bytes, &symptom);
	for (bool again = fails; again;) {
		again = false;
		for (size_t lines = MOST_LINES; lines; lines -= lines <= FEW_LINES ? 1 : lines / 2)
			again |= drop_lines(text.bytes, lines, &symptom, deadline);
	}
	if (fails)
		fputs(text.bytes, out);
	text_free(&text);
	return fails;
}

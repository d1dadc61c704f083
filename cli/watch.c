#include "cli/watch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/progress.h"
#include "cli/report.h"

enum {
	TICK_MS = 200,
	ENDING_TICK_MS = 20,
	LONG_RUN_MS = 1000,
	/* timeout(1) signals its command and then its group, and that is one request. */
	ECHO_MS = 50,
	STACK_BYTES = 256 << 10,
};

static struct {
	bool is_started;
	sigset_t signals;
	int bell; /* an eventfd, rung for each signal */
	u64 start_ms;
	_Atomic u64 signal_ms;
	atomic_int signal;
	atomic_bool wants_statistics, wants_reload;
	bool takes_reloads;
	u64 period_ms, periods; /* of statistics, and how many have passed */

	pthread_mutex_t lock; /* of the rest */
	struct kelp **handles;
	size_t handle_count;
	const char *draft;
} watch = { .bell = -1, .lock = PTHREAD_MUTEX_INITIALIZER };

static u64 now_ms(void)
{
	return monotonic_ns() / NS_PER_MS;
}

static void end_at_once(int number)
{
	pthread_mutex_lock(&watch.lock);
	if (watch.draft)
		unlink(watch.draft);
	signal(number, SIG_DFL);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &watch.signals, NULL);
	_exit(STATUS_SIGNAL + number);
}

static void take_signal(int number)
{
	if (number == SIGUSR1) {
		watch.wants_statistics = true;
	} else if (number == SIGHUP && watch.takes_reloads) {
		watch.wants_reload = true;
	} else if (!watch.signal) {
		watch.signal_ms = now_ms();
		watch.signal = number;
	} else if (number != watch.signal || watch_is_overdue(ECHO_MS)) {
		end_at_once(number);
	}
	eventfd_write(watch.bell, 1);
}

static void tick(void)
{
	const u64 periods = watch.period_ms ? (now_ms() - watch.start_ms) / watch.period_ms : 0;

	if (periods > watch.periods) {
		watch.periods = periods;
		take_signal(SIGUSR1);
	}
	pthread_mutex_lock(&watch.lock);
	for (size_t i = 0; i < watch.handle_count; i++)
		kelp_pause(watch.handles[i], watch.signal ? KELP_PAUSE_AT_ONCE : KELP_PAUSE_SOON);
	pthread_mutex_unlock(&watch.lock);
	if (watch_has_run_long() && !watch.signal)
		progress_show();
}

static void *keep_watch(UNUSED void *argument)
{
	for (;;) {
		const long nap_ms = watch.signal ? ENDING_TICK_MS : TICK_MS;
		const struct timespec nap = { .tv_nsec = nap_ms * NS_PER_MS };
		const int number = sigtimedwait(&watch.signals, NULL, &nap);

		if (number > 0)
			take_signal(number);
		tick();
	}
	return NULL;
}

void watch_prepare(void)
{
	sigemptyset(&watch.signals);
	sigaddset(&watch.signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &watch.signals, NULL);
}

void watch_for_reloads(void)
{
	watch.takes_reloads = true;
	sigaddset(&watch.signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &watch.signals, NULL);
}

void watch_ask_for_statistics(u32 every_seconds)
{
	watch.period_ms = (u64)every_seconds * 1000;
}

static int start_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int err;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	err = pthread_create(&thread, &attributes, keep_watch, NULL);
	pthread_attr_destroy(&attributes);
	return err;
}

int watch_start(void)
{
	struct sigaction hang_up;

	if (watch.is_started)
		return STATUS_DONE;
	watch.is_started = true;
	watch.start_ms = now_ms();
	sigaddset(&watch.signals, SIGINT);
	sigaddset(&watch.signals, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hang_up) &&
	    hang_up.sa_handler != SIG_IGN) /* as nohup has it */
		sigaddset(&watch.signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &watch.signals, NULL);
	watch.bell = eventfd(0, EFD_CLOEXEC);
	if (watch.bell >= 0)
		errno = start_thread();
	return watch.bell < 0 || errno ? report_errno("cannot watch for signals") : STATUS_DONE;
}

void watch_handle(struct kelp *kelp)
{
	pthread_mutex_lock(&watch.lock);
	watch.handles = (struct kelp **)must_resize((void *)watch.handles, watch.handle_count + 1,
						    sizeof(*watch.handles));
	watch.handles[watch.handle_count++] = kelp;
	pthread_mutex_unlock(&watch.lock);
}

void watch_forget_handles(void)
{
	pthread_mutex_lock(&watch.lock);
	free((void *)watch.handles);
	watch.handles = NULL;
	watch.handle_count = 0;
	pthread_mutex_unlock(&watch.lock);
}

void watch_draft(const char *path)
{
	pthread_mutex_lock(&watch.lock);
	watch.draft = path;
	pthread_mutex_unlock(&watch.lock);
}

int watch_signal(void)
{
	return watch.signal;
}

bool watch_is_overdue(u32 grace_ms)
{
	return watch.signal && now_ms() >= watch.signal_ms + grace_ms;
}

bool watch_wants_statistics(void)
{
	return watch.wants_statistics && atomic_exchange(&watch.wants_statistics, false);
}

bool watch_wants_reload(void)
{
	return watch.wants_reload && atomic_exchange(&watch.wants_reload, false);
}

bool watch_has_run_long(void)
{
	return watch.is_started && now_ms() >= watch.start_ms + LONG_RUN_MS;
}

bool watch_await(int fd, int timeout_ms)
{
	struct pollfd file_and_bell[] = { { fd, POLLIN, 0 }, { watch.bell, POLLIN, 0 } };
	eventfd_t rings;

	if (TEMP_FAILURE_RETRY(poll(file_and_bell, 2, timeout_ms)) < 0)
		return true; /* the read will tell */
	if (file_and_bell[1].revents)
		eventfd_read(watch.bell, &rings);
	return file_and_bell[0].revents;
}

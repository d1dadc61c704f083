#include "cli/exec/listener.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/exec/notice.h"
#include "cli/report.h"

/* Linux 6.6 can switch straight between the caller and the listener. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
enum { SYNC_WAKE_UP = 1 };

enum { LOOK_MS = 5, STILL_RUNS = -1 };

#define RELIEVED BIT(63)

struct listener {
	int fd, children, signals, stop; /* two signalfds and an eventfd follow the first */
	struct server *server;
	pid_t command;
	u64 turns;
	_Atomic u64 turn;		     /* that the server is busy with, or 0; and RELIEVED */
	const struct seccomp_notif *at_work; /* in that turn, or NULL */
	sem_t has_stood_down;
	struct seccomp_notif *waiting; /* for the server. Only one thread at a time has these. */
	size_t waiting_count;
};

static sigset_t set_of(const int *signals, size_t count)
{
	sigset_t set;

	sigemptyset(&set);
	while (count--)
		sigaddset(&set, signals[count]);
	return set;
}

/* All that would end kelp, and that no fault of its own raises. */
static sigset_t passed_signals(void)
{
	static const int signals[] = { SIGHUP,	SIGINT,	   SIGQUIT, SIGALRM, SIGTERM, SIGUSR1,
				       SIGUSR2, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR };

	return set_of(signals, ARRAY_SIZE(signals));
}

void listener_block_signals(sigset_t *old)
{
	sigset_t blocked = passed_signals();

	sigaddset(&blocked, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &blocked, old);
	sigdelset(old, SIGUSR1); /* which main() has blocked */
}

/* A terminal sends its keys' signals to the command as well, but a hang-up only to the leader. */
static void pass_signal(const struct listener *l)
{
	struct signalfd_siginfo info;

	if (read(l->signals, &info, sizeof(info)) == sizeof(info) &&
	    (info.ssi_code != SI_KERNEL || (info.ssi_signo != SIGINT && info.ssi_signo != SIGQUIT)))
		kill(l->command, (int)info.ssi_signo);
}

static void stand_in(struct listener *l)
{
	struct seccomp_notif notice;
	long result;

	if (!notice_take(l->fd, &notice))
		return;
	result = notice_handle(l->fd, NULL, &notice);
	if (result != TRAP_WAITS) {
		notice_answer(l->fd, &notice, result);
		return;
	}
	l->waiting = must_resize(l->waiting, l->waiting_count + 1, sizeof(notice));
	l->waiting[l->waiting_count++] = notice;
}

/* Waits a little, with what the second thread has to do meanwhile. False once it is to stop. */
static bool keep_watch(struct listener *l, int *calls)
{
	struct pollfd fds[] = { { l->stop, POLLIN, 0 },
				{ l->signals, POLLIN, 0 },
				{ *calls, POLLIN, 0 } };
	eventfd_t count;

	poll(fds, ARRAY_SIZE(fds), LOOK_MS);
	if (fds[1].revents)
		pass_signal(l);
	if (fds[2].revents & POLLIN)
		stand_in(l);
	else if (fds[2].revents)
		*calls = -1;
	return !fds[0].revents || eventfd_read(l->stop, &count);
}

static void relieve(struct listener *l)
{
	for (int calls = l->fd; keep_watch(l, &calls);)
		if (l->at_work && !notice_is_awaited(l->fd, l->at_work->id))
			server_interrupt(l->server);
	sem_post(&l->has_stood_down);
}

static void *second(void *arg)
{
	struct listener *l = arg;

	for (u64 seen = 0; keep_watch(l, &(int){ -1 }); seen = atomic_load(&l->turn))
		if (seen && atomic_compare_exchange_strong(&l->turn, &seen, seen | RELIEVED))
			relieve(l);
	return NULL;
}

static void begin_turn(struct listener *l, const struct seccomp_notif *notice)
{
	l->at_work = notice;
	atomic_store(&l->turn, ++l->turns);
}

static void end_turn(struct listener *l)
{
	if (!(atomic_exchange(&l->turn, 0) & RELIEVED))
		return;
	eventfd_write(l->stop, 1);
	TEMP_FAILURE_RETRY(sem_wait(&l->has_stood_down));
}

static void serve(struct listener *l, struct seccomp_notif notice)
{
	long result;

	begin_turn(l, &notice);
	result = notice_handle(l->fd, l->server, &notice);
	end_turn(l);
	notice_answer(l->fd, &notice, result);
}

/* Returns the milliseconds for which there is nothing more to do, or -1. */
static int catch_up(struct listener *l)
{
	int idle_ms;

	do {
		for (size_t i = 0; i < l->waiting_count; i++)
			serve(l, l->waiting[i]);
		l->waiting_count = 0;
		begin_turn(l, NULL);
		idle_ms = server_attend(l->server);
		end_turn(l);
	} while (l->waiting_count);
	return idle_ms;
}

static int reap(const struct listener *l)
{
	struct signalfd_siginfo info;
	int state, status = STILL_RUNS;

	(void)!read(l->children, &info, sizeof(info));
	for (pid_t pid; (pid = waitpid(-1, &state, WNOHANG)) > 0;)
		if (pid == l->command)
			status = WIFEXITED(state) ? WEXITSTATUS(state) :
						    STATUS_SIGNAL + WTERMSIG(state);
	return status;
}

static int serve_all(struct listener *l)
{
	struct pollfd fds[] = { { l->fd, POLLIN, 0 }, { l->children, POLLIN, 0 } };
	struct seccomp_notif notice;
	int status = STILL_RUNS;

	while (status == STILL_RUNS) {
		if (poll(fds, ARRAY_SIZE(fds), catch_up(l)) <= 0)
			continue;
		if (fds[0].revents & POLLIN && notice_take(l->fd, &notice))
			serve(l, notice);
		else if (fds[0].revents & POLLHUP)
			fds[0].fd = -1;
		if (fds[1].revents)
			status = reap(l);
	}
	catch_up(l);
	return status;
}

int listener_serve(int fd, struct server *server, pid_t command)
{
	const sigset_t passed = passed_signals(), child = set_of(&(int){ SIGCHLD }, 1);
	struct listener l = { fd,
			      signalfd(-1, &child, SFD_CLOEXEC),
			      signalfd(-1, &passed, SFD_CLOEXEC),
			      eventfd(0, EFD_CLOEXEC),
			      server,
			      .command = command };
	pthread_t thread;
	int status;

	ioctl(fd, SET_FLAGS, SYNC_WAKE_UP);
	sem_init(&l.has_stood_down, 0, 0);
	if (MIN(MIN(l.children, l.signals), l.stop) < 0 ||
	    pthread_create(&thread, NULL, second, &l)) {
		status = report_errno("cannot serve the command");
		kill(command, SIGKILL);
		return status;
	}
	status = serve_all(&l);
	eventfd_write(l.stop, 1);
	pthread_join(thread, NULL);
	close(l.children);
	close(l.signals);
	close(l.stop);
	free(l.waiting);
	return status;
}

/* It leaves the group, since it must last as long as a daemon that has. */
static _Noreturn void linger(int fd)
{
	struct pollfd calls = { STDIN_FILENO, POLLIN, 0 };
	struct seccomp_notif notice;

	setsid();
	dup2(fd, calls.fd);
	syscall(SYS_close_range, calls.fd + 1, ~0U, 0);
	while (TEMP_FAILURE_RETRY(poll(&calls, 1, -1)) > 0 && calls.revents & POLLIN)
		if (notice_take(calls.fd, &notice))
			notice_answer(calls.fd, &notice,
				      notice.data.nr == SYS_bpf ? -ENOSYS : TRAP_PASSES);
	_exit(0);
}

void listener_close(int fd)
{
	struct pollfd state = { fd, POLLIN, 0 };

	poll(&state, 1, 0);
	if (!(state.revents & POLLHUP) && !fork())
		linger(fd);
	close(fd);
}

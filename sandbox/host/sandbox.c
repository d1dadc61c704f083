/* A worker's life as the host sees it: starting, stopping and loss. */
#include "sandbox/host/sandbox.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sandbox/host/consent.h"
#include "sandbox/host/memory_file.h"

enum { FORK_POLL_NS = 20000 };

static int mark_birth(struct sandbox *sandbox)
{
	struct birthmark *mark = mmap(NULL, sizeof(*mark), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mark == MAP_FAILED)
		return error_no_memory(sandbox->error);
	sandbox->birthmark = mark;
	mark->is_host = true;
	if (madvise(mark, sizeof(*mark), MADV_WIPEONFORK))
		return error_errno(sandbox->error, "cannot guard the sandbox against fork");
	return 0;
}

static int start_worker(struct sandbox *sandbox, struct span image, int channel_fd)
{
	struct channel_end *end = &sandbox->end;
	int err;

	end->channel = memory_file_share(channel_fd, sizeof(*end->channel), false, sandbox->error);
	if (!end->channel)
		return sandbox->error->code;
	end->self = &end->channel->host;
	end->peer = &end->channel->worker;
	end->channel->may_have_twin = sandbox->process.may_have_twin;
	err = process_start(&sandbox->process, image, channel_fd, sandbox->error);
	if (!err)
		place_at_start(&sandbox->process);
	end->socket = sandbox->process.socket;
	end->peer_pidfd = sandbox->process.pidfd;
	return err;
}

int sandbox_start(struct sandbox *sandbox, struct span image, bool may_have_twin,
		  struct kelp_error *error)
{
	int channel_fd, err;

	*sandbox = (struct sandbox){
		.process = { -1, -1, -1, .pid = -1, .may_have_twin = may_have_twin }, .error = error
	};
	channel_fd = memory_file_create("kelp-channel", sizeof(struct channel), error);
	if (channel_fd < 0)
		return channel_fd;
	err = mark_birth(sandbox) ?: start_worker(sandbox, image, channel_fd);
	close(channel_fd);
	return err;
}

void sandbox_end_loading(struct sandbox *sandbox)
{
	consent_to_twin(&sandbox->process, sandbox->end.channel->wants_twin, sandbox->timeout_ns);
	sandbox->process.is_forking = sandbox->process.has_twin;
}

/* The twin would inherit a pin, and then compile on the one core that runs the packets. */
static void await_fork(struct sandbox *sandbox)
{
	const struct timespec pause = timespec_of(FORK_POLL_NS);
	u64 deadline;

	if (likely(!sandbox->process.is_forking))
		return;
	sandbox->process.is_forking = false;
	deadline = monotonic_ns() + (u64)sandbox_nap_ns(sandbox);
	while (sandbox->end.channel->wants_twin && monotonic_ns() < deadline)
		nanosleep(&pause, NULL);
}

bool sandbox_follow(struct sandbox *sandbox)
{
	await_fork(sandbox);
	return process_follow(&sandbox->process);
}

bool sandbox_move_away(struct sandbox *sandbox)
{
	await_fork(sandbox);
	return process_move_away(&sandbox->process);
}

void sandbox_stop(struct sandbox *sandbox)
{
	siginfo_t end;

	if (sandbox->birthmark && sandbox->birthmark->is_host)
		process_end(&sandbox->process, &end);
	process_forget(&sandbox->process);
	if (sandbox->end.channel)
		munmap(sandbox->end.channel, sizeof(struct channel));
	if (sandbox->birthmark)
		munmap(sandbox->birthmark, sizeof(struct birthmark));
}

int sandbox_pin(struct sandbox *sandbox, int core)
{
	await_fork(sandbox);
	/* Its own hint is stale until it next waits. */
	sandbox->end.peer->cpu = core;
	return process_pin(&sandbox->process, core, sandbox->error);
}

int sandbox_check_parent(const struct sandbox *sandbox, struct kelp_error *error)
{
	if (likely(sandbox->birthmark->is_host))
		return 0;
	return error_set(error, KELP_ERROR_INPUT, -ECHILD,
			 "this handle was opened before a fork, and belongs to the parent");
}

int sandbox_check(struct sandbox *sandbox)
{
	return sandbox_check_parent(sandbox, sandbox->error) ?:
		       unlikely(sandbox->is_lost)	     ? -EPIPE :
							       0;
}

static int end_worker(struct sandbox *sandbox, siginfo_t *end)
{
	sandbox->is_lost = true;
	process_end(&sandbox->process, end);
	return error_set(sandbox->error, KELP_ERROR_SYSTEM, -EPIPE, "the sandbox's worker ");
}

int sandbox_lose(struct sandbox *sandbox, const char *did)
{
	siginfo_t end;

	end_worker(sandbox, &end);
	return error_append(sandbox->error, "%s, and was ended", did);
}

static int explain_failed_start(struct kelp_error *error, enum start_step step,
				const siginfo_t *end)
{
	static const char *const needs[] = {
		[STEP_STARTING] =
			"It needs the calls of systemd's SystemCallFilter=@system-service",
		[STEP_CAPABILITIES] = "It needs capset(2) to give up capabilities: under systemd, "
				      "add SystemCallFilter=capset, or run as a User=",
		[STEP_SECCOMP] = "It needs seccomp(2), in a kernel with CONFIG_SECCOMP_FILTER: "
				 "under systemd, add SystemCallFilter=seccomp; in a container, "
				 "allow that call in its profile",
	};

	errno = end->si_status;
	if (end->si_code == CLD_EXITED)
		error_append(error, "could not confine itself: %m");
	else
		error_append(error, "could not confine itself: a system call filter killed it");
	return error_append(error, ". %s. " SANDBOX_WAY_OUT, needs[step]);
}

int sandbox_explain_death(struct sandbox *sandbox)
{
	const u32 step = sandbox->end.channel->start_step;
	struct kelp_error *error = sandbox->error;
	siginfo_t end;

	end_worker(sandbox, &end);
	if (step < STEP_CONFINED && (end.si_code == CLD_EXITED || end.si_status == SIGSYS ||
				     (!end.si_code && step != STEP_STARTING)))
		return explain_failed_start(error, step, &end);
	if (!end.si_code || end.si_code == CLD_EXITED)
		return error_append(error, "has died");
	if (end.si_status == SIGSYS)
		return error_append(error, "was killed for a system call that its policy forbids");
	return error_append(error, "was killed by signal %d (%s)%s", end.si_status,
			    sigdescr_np(end.si_status) ?: "unknown",
			    end.si_status == SIGKILL ? ", perhaps for lack of memory" : "");
}

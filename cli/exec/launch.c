#include "cli/exec/launch.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/exec/traps.h"
#include "cli/report.h"

/* Of the machine's own programs, and the number of bpf(2) in those of 32 bits. */
#ifdef __x86_64__
enum { ARCHITECTURE = AUDIT_ARCH_X86_64, NARROW_BPF = 357, X32_BPF = 0x40000000 | SYS_bpf };
#else
enum { ARCHITECTURE = AUDIT_ARCH_AARCH64, NARROW_BPF = 386, X32_BPF = -1 };
#endif

/* As a shell's, for a command that cannot be run or found. */
enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND };

enum { MOST_FOR_A_TRAP = 9, WAIT_KILLABLE_RECV = 1 << 5 }; /* older headers lack that flag */

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (u32)(value), 0, skipped)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

/* Programs of another ABI run untouched, and find that there is no bpf(2). */
static const struct sock_filter prologue[] = {
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (u32)ARCHITECTURE, 4, 0),
	LOAD(nr),
	UNLESS(NARROW_BPF, 1),
	RETURN(SECCOMP_RET_ERRNO | ENOSYS),
	RETURN(SECCOMP_RET_ALLOW),
	LOAD(nr),
	UNLESS(X32_BPF, 1),
	RETURN(SECCOMP_RET_ERRNO | ENOSYS),
};

/* It finds the call's number in the accumulator, and leaves it there. */
static struct sock_filter *put_trap(struct sock_filter *at, const struct trap *trap)
{
	const u32 count = !!trap->conditions[0].mask + !!trap->conditions[1].mask;

	*at++ = (struct sock_filter)UNLESS(trap->number, (u8)(3 * count + 2));
	for (u32 i = 0; i < count; i++) {
		const struct condition *condition = &trap->conditions[i];

		*at = (struct sock_filter)LOAD(args);
		at++->k += condition->index * sizeof(u64);
		*at++ = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, condition->mask);
		*at = (struct sock_filter)UNLESS(condition->value, (u8)(3 * (count - i) - 2));
		if (condition->is_negated)
			SWAP(at->jt, at->jf);
		at++;
	}
	*at++ = (struct sock_filter)RETURN(SECCOMP_RET_USER_NOTIF);
	*at++ = (struct sock_filter)LOAD(nr);
	return at;
}

/* A signal must not restart a call that the server has begun. Returns the listener, or -1. */
static int set_traps(void)
{
	struct sock_filter *code = must_resize(
		NULL, ARRAY_SIZE(prologue) + trap_count * MOST_FOR_A_TRAP + 1, sizeof(*code));
	struct sock_filter *at = mempcpy(code, prologue, sizeof(prologue));
	long listener = -1;

	for (size_t i = 0; i < trap_count; i++)
		at = put_trap(at, &traps[i]);
	*at++ = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				   SECCOMP_FILTER_FLAG_NEW_LISTENER |
					   SECCOMP_FILTER_FLAG_SPEC_ALLOW | WAIT_KILLABLE_RECV,
				   &(struct sock_fprog){ (u16)(at - code), code });
	free(code);
	return (int)listener;
}

static _Noreturn void become_command(const struct launch *launch)
{
	int status;

	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	pthread_sigmask(SIG_SETMASK, &launch->signal_mask, NULL);
	execvp(launch->argv[0], launch->argv);
	status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
	report_errno(launch->argv[0]);
	_exit(status);
}

/* A filter is only its thread's and their children's. No one yet answers, so this trips no trap. */
static void *start(void *arg)
{
	struct launch *launch = arg;
	pid_t pid;

	launch->listener = set_traps();
	pid = launch->listener < 0 ? -1 : fork();
	if (!pid)
		become_command(launch);
	launch->pid = MAX(pid, 0);
	return (void *)(intptr_t)(pid < 0 ? errno : 0);
}

int launch_command(struct launch *launch)
{
	pthread_t thread;
	void *result;

	errno = pthread_create(&thread, NULL, start, launch) ?: pthread_join(thread, &result);
	if (errno)
		return report_errno("cannot start a thread");
	errno = (int)(intptr_t)result;
	if (launch->listener < 0 && errno == EBUSY)
		return report_usage("another program takes this one's system calls already, as "
				    "kelp exec does for its command");
	if (launch->listener < 0)
		return report_usage("cannot catch the command's system calls, which takes seccomp "
				    "and Linux 5.19: %m");
	return errno ? report_errno("cannot start the command") : STATUS_DONE;
}

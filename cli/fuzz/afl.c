#include "cli/fuzz/afl.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/mutator/plugin.h"

#define TARGET_VARIABLE "KELP_FUZZ_TARGET"
#define TEXT_OF(number) #number
#define FILE_OF(fd) "/proc/self/fd/" TEXT_OF(fd)

/* The descriptors that afl-fuzz gets from us. */
#define SOCKET_FD 100
#define PLUGIN_FD 101
#define DICTIONARY_FD 102

/* AFL++'s first protocol, which its later versions still speak. */
enum { CONTROL_FD = 198, STATUS_FD = 199 };
enum { HAS_OPTIONS = 0x80000001, GIVES_MAP_SIZE = 0x40000000, WANTS_SHARED_INPUT = 0x01000000 };

enum { MOST_LOG_BYTES = 1 << 20 };

/* The Makefile names the built plugin in MUTATOR_PLUGIN. */
__asm__(".pushsection .rodata\n"
	".hidden mutator_plugin, mutator_plugin_end\n"
	".globl mutator_plugin, mutator_plugin_end\n"
	"mutator_plugin: .incbin \"" MUTATOR_PLUGIN "\"\n"
	"mutator_plugin_end:\n"
	".popsection");

extern __attribute__((visibility("hidden"))) const u8 mutator_plugin[], mutator_plugin_end[];

/* What the target hands back, beside the two pipes. */
struct handback {
	pid_t pid;
	int map_id, input_id;
};

struct envelope {
	struct iovec contents;
	_Alignas(struct cmsghdr) char pipes[CMSG_SPACE(2 * sizeof(int))];
	struct msghdr message;
};

static void address(struct envelope *envelope, struct handback *handback)
{
	*envelope = (struct envelope){ .contents = { handback, sizeof(*handback) } };
	envelope->message = (struct msghdr){ .msg_iov = &envelope->contents,
					     .msg_iovlen = 1,
					     .msg_control = envelope->pipes,
					     .msg_controllen = sizeof(envelope->pipes) };
}

bool afl_is_parent(void)
{
	return getenv(TARGET_VARIABLE);
}

static int memory_id(const char *variable)
{
	const char *text = getenv(variable);

	return text && *text != '/' ? (int)strtol(text, NULL, 10) : -1;
}

int afl_hand_back(void)
{
	struct handback handback = { getpid(), memory_id("__AFL_SHM_ID"),
				     memory_id("__AFL_SHM_FUZZ_ID") };
	const int pipes[] = { CONTROL_FD, STATUS_FD };
	struct envelope envelope;
	struct cmsghdr *header;

	address(&envelope, &handback);
	header = CMSG_FIRSTHDR(&envelope.message);
	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(pipes)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(header), pipes, sizeof(pipes));
	return sendmsg(SOCKET_FD, &envelope.message, 0) < 0 ?
		       report_errno(TARGET_VARIABLE " is set, but not by kelp fuzz") :
		       STATUS_DONE;
}

int afl_find(struct path *path)
{
	for (const char *at = getenv("PATH") ?: "/usr/bin"; *at; at += *at == ':') {
		const int length = (int)strcspn(at, ":");

		snprintf(path->text, sizeof(path->text), "%.*s/afl-fuzz", length, at);
		if (length && !access(path->text, X_OK))
			return STATUS_DONE;
		at += length;
	}
	return report_usage(
		"there is no afl-fuzz on the PATH; install AFL++, whose package in Debian "
		"and Ubuntu is afl++. With --time 0 only the seeds and earlier inputs run, "
		"which needs none");
}

/* Returns a descriptor, or -1 with errno. */
static int file_of(const char *name, const void *bytes, size_t size)
{
	const int fd = memfd_create(name, MFD_CLOEXEC);

	errno = fd < 0 ? errno : ENOSPC; /* the cause of a short write */
	if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

/* Each of @fds becomes the one of that place among @targets. It is kept from the terminal's
 * signals. */
static int spawn(pid_t *pid, char *const *argv, char *const *environment, const int fds[5])
{
	static const int targets[] = { STDOUT_FILENO, STDERR_FILENO, SOCKET_FD, PLUGIN_FD,
				       DICTIONARY_FD };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int err = 0;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (size_t i = 0; i < ARRAY_SIZE(targets) && !err; i++)
		err = posix_spawn_file_actions_adddup2(&actions, fds[i], targets[i]);
	err = err   ?:
		      posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
						       O_RDONLY, 0);
	err = err ?: posix_spawn(pid, argv[0], &actions, &attributes, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return err;
}

/* Settings of the user's own for AFL++ are meant for other targets, so none is passed on. */
static int launch(struct afl *afl, const char *path, const struct folder *folder, u32 map_size,
		  const int fds[5])
{
	struct path seeds = folder_path(folder, "afl/seeds"), out = folder_path(folder, "afl/out");
	char own[PATH_MAX] = "", most[16], size[32], libraries[PATH_MAX];
	char *const argv[] = { (char *)path, "-i", seeds.text, "-o", out.text, "-G", most,
			       /* Fuel bounds each run, and no timeout could end one. */
			       "-t", "60000", "--", own, "fuzz", "-", NULL };
	char *const environment[] = {
		size,
		libraries,
		TARGET_VARIABLE "=1",
		DICTIONARY_VARIABLE "=" FILE_OF(DICTIONARY_FD),
		"AFL_CUSTOM_MUTATOR_LIBRARY=" FILE_OF(PLUGIN_FD),
		/* Its own changes, and its trimming, mostly shift the bounds between frames. */
		"AFL_CUSTOM_MUTATOR_ONLY=1",
		"AFL_DISABLE_TRIM=1",
		"AFL_FORKSRV_INIT_TMOUT=600000",
		"AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1",
		"AFL_NO_AFFINITY=1",
		"AFL_NO_UI=1",
		"AFL_SKIP_BIN_CHECK=1",
		"AFL_SKIP_CPUFREQ=1",
		NULL,
	};

	snprintf(most, sizeof(most), "%d", MAX_ENCODED);
	snprintf(size, sizeof(size), "AFL_MAP_SIZE=%u", map_size);
	snprintf(libraries, sizeof(libraries), "LD_LIBRARY_PATH=%s",
		 getenv("LD_LIBRARY_PATH") ?: "");
	if (readlink("/proc/self/exe", own, sizeof(own) - 1) < 0)
		return report_errno("/proc/self/exe");
	errno = spawn(&afl->pid, argv, environment, fds);
	return errno ? report_errno(path) : STATUS_DONE;
}

/* The line of @log that has AFL++'s mark for an error, without its colours; or "". */
static const char *last_words(char *log)
{
	static const char mark[] = "[-] ";
	char *line = log ? strstr(log, mark) : NULL, *end = line;

	if (!line)
		return "";
	for (const char *at = line + strlen(mark); *at && *at != '\n'; at++) {
		if (*at == '\033' && strchr(at, 'm'))
			at = strchr(at, 'm');
		else
			*end++ = *at;
	}
	*end = '\0';
	return line;
}

static int report_end(struct afl *afl)
{
	struct kelp_buffer log;
	const char *reason;

	afl_stop(afl);
	input_read(afl->log.text, 16ULL * MOST_LOG_BYTES, &log);
	reason = last_words(log.data);
	report("afl-fuzz has ended; see %s%s%s", afl->log.text, *reason ? ": " : "", reason);
	free(log.data);
	return STATUS_BAD_INPUT;
}

/* Once it is marked, it goes with its last user, however that ends. */
static u8 *attach(int id)
{
	u8 *memory = shmat(id, NULL, 0);

	return (intptr_t)memory == -1 || shmctl(id, IPC_RMID, NULL) ? NULL : memory;
}

static bool receive_word(const struct afl *afl)
{
	u32 word;

	return TEMP_FAILURE_RETRY(read(afl->control, &word, sizeof(word))) == sizeof(word);
}

static int connect_to_target(struct afl *afl, u32 map_size)
{
	const u32 hello = HAS_OPTIONS | WANTS_SHARED_INPUT | GIVES_MAP_SIZE | (map_size - 1) << 1;
	struct handback handback;
	struct envelope envelope;
	int pipes[2];

	address(&envelope, &handback);
	if (recvmsg(afl->socket, &envelope.message, MSG_CMSG_CLOEXEC) != sizeof(handback) ||
	    !CMSG_FIRSTHDR(&envelope.message))
		return report_end(afl);
	memcpy(pipes, CMSG_DATA(CMSG_FIRSTHDR(&envelope.message)), sizeof(pipes));
	afl->control = pipes[0];
	afl->status = pipes[1];
	afl->target_pid = handback.pid;
	afl->map = attach(handback.map_id);
	afl->input = attach(handback.input_id);
	if (!afl->map || !afl->input)
		return report_errno("cannot attach afl-fuzz's System V shared memory");
	return write(afl->status, &hello, sizeof(hello)) == sizeof(hello) && receive_word(afl) ?
		       STATUS_DONE :
		       report_end(afl);
}

int afl_start(struct afl *afl, const char *path, const struct folder *folder,
	      const struct dictionary *dictionary, u32 map_size)
{
	int sockets[2], log, plugin, words, status;
	void *shared;

	afl->log = folder_path(folder, "afl/log");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return report_errno("cannot start afl-fuzz");
	afl->socket = sockets[0];
	log = open(afl->log.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	plugin = log < 0 ? -1 :
			   file_of("kelp-mutator", mutator_plugin,
				   mutator_plugin_end - mutator_plugin);
	words = plugin < 0 ? -1 : file_of("kelp-dictionary", dictionary, sizeof(*dictionary));
	shared = words < 0 ? MAP_FAILED :
			     mmap(NULL, sizeof(*dictionary), PROT_READ | PROT_WRITE, MAP_SHARED,
				  words, 0);
	afl->dictionary = shared == MAP_FAILED ? NULL : shared;
	status = afl->dictionary ? launch(afl, path, folder, map_size,
					  (int[]){ log, log, sockets[1], plugin, words }) :
				   report_errno("cannot start afl-fuzz");
	close(words);
	close(plugin);
	close(log);
	close(sockets[1]);
	return status ?: connect_to_target(afl, map_size);
}

/* It may be waiting for an answer, and then only the end of its pipe wakes it. */
void afl_stop(struct afl *afl)
{
	if (afl->pid)
		kill(afl->pid, SIGTERM);
	if (afl->target_pid) {
		close(afl->control);
		close(afl->status);
	}
	if (afl->socket)
		close(afl->socket);
	if (afl->pid)
		waitpid(afl->pid, NULL, 0);
	if (afl->dictionary)
		munmap(afl->dictionary, sizeof(*afl->dictionary));
	if (afl->map)
		shmdt(afl->map);
	if (afl->input)
		shmdt(afl->input);
	*afl = (struct afl){ .log = afl->log };
}

int afl_receive(struct afl *afl, const u8 **bytes, size_t *size)
{
	if (!receive_word(afl))
		return report_end(afl);
	*size = MIN(load32(afl->input, false), MAX_ENCODED);
	*bytes = afl->input + sizeof(u32);
	return STATUS_DONE;
}

/*
 * The answer is a process and its wait status. afl-fuzz may signal that process, so it is the
 * target's, which has ended and which only afl-fuzz itself can reap.
 */
int afl_answer(struct afl *afl, bool is_unfit)
{
	const u32 answer[] = { afl->target_pid, is_unfit ? SIGXCPU : 0 };

	return write(afl->status, answer, sizeof(answer)) == sizeof(answer) ? STATUS_DONE :
									      report_end(afl);
}

void afl_trim_log(const struct afl *afl)
{
	struct stat log;

	if (!stat(afl->log.text, &log) && log.st_size > MOST_LOG_BYTES &&
	    truncate(afl->log.text, 0))
		report_errno(afl->log.text);
}

/*
 * A test build of the worker: the real one, with worker_serve() wrapped so that
 * it misbehaves on demand. The name of the source that it is given reads
 * "DEED POST HOST": it does that deed at that post, and HOST is the test's pid.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/worker/policy.h"
#include "sandbox/worker/worker.h"
#include "tests/support/random.h"

void __real_worker_serve(struct worker *worker, struct slot *slot);
void __wrap_worker_serve(struct worker *worker, struct slot *slot);

enum { PAGE = 4096, X32_BIT = 0x40000000 };

static char deed[64];
static long chosen_post, host;

static bool is(const char *name)
{
	return !strcmp(deed, name);
}

static void read_orders(const struct slot *slot)
{
	const char *name = (const char *)slot->bytes + slot->request.data_size;
	const size_t length = strcspn(name, " ");
	char *rest;

	memcpy(deed, name, length);
	chosen_post = strtol(name + length, &rest, 10);
	host = strtol(rest, NULL, 10);
}

static void *map(size_t size, int protection, int flags)
{
	return mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);
}

static void *new_page(void)
{
	return map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
}

/* Each of these would do no harm if the policy let it through. */
static void call_kernel(const struct worker *worker)
{
	if (is("open"))
		open("/dev/null", O_RDONLY);
	if (is("socket"))
		socket(AF_UNIX, SOCK_STREAM, 0);
	if (is("fork") && !syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
		_exit(0);
	if (is("exec"))
		syscall(SYS_execve, "", NULL, NULL);
	if (is("signal"))
		kill(host, 0);
	if (is("signal-pidfd"))
		syscall(SYS_pidfd_send_signal, FD_HOST, 0, NULL, 0);
	if (is("trace"))
		ptrace(PTRACE_PEEKDATA, (pid_t)host, NULL, NULL);
	if (is("cut-lifeline"))
		close(FD_LIFELINE);
	if (is("map-code"))
		map(PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	if (is("map-shared"))
		map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
	if (is("alias"))
		mremap(worker->end.channel, 0, PAGE, MREMAP_MAYMOVE);
	if (is("writable-code"))
		mprotect(new_page(), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	if (is("seal-code"))
		mprotect(new_page(), PAGE, PROT_READ | PROT_EXEC);
#ifdef __x86_64__
	if (is("x32"))
		syscall(X32_BIT | SYS_brk, 0);
	if (is("i386")) {
		/* The number is one that the policy allows, and means chdir(NULL) in this ABI. */
		long number = SYS_brk;

		__asm__ volatile("int $0x80" : "+a"(number) : "b"(0) : "r8", "r9", "r10", "r11");
	}
#endif
}

static void check_inheritance(void)
{
	for (int fd = 0; fd < 1024; fd++) {
		struct pollfd probe = { fd, 0, 0 };

		ppoll(&probe, 1, &(struct timespec){ 0 }, NULL);
		if (!(probe.revents & POLLNVAL) !=
		    ((fd >= FD_SOCKET && fd <= FD_LIFELINE) || fd == FD_TWIN || fd == FD_WORKER))
			__builtin_trap();
	}
	if (*environ)
		__builtin_trap();
}

/* Nothing is touched, so this reaches the limit without using the machine's memory. */
static void exhaust_memory(void)
{
	static void *volatile kept;

	for (size_t size = BIT(30); size >= PAGE; size /= 2)
		while (map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE) != MAP_FAILED)
			continue;
	do
		kept = malloc(1);
	while (kept);
}

/* The host has one helper, which takes a buffer. */
static void call_host(const struct host_line *line, u32 helper, u32 size, u64 buffer_size)
{
	line->message->helper = helper;
	line->message->size = size;
	line->message->args[1] = buffer_size;
	line->ring(line->owner);
}

static void misuse_helpers(const struct host_line *line)
{
	if (is("call-unknown"))
		call_host(line, 1, 0, 0);
	if (is("call-long"))
		call_host(line, 0, UINT32_MAX, 0);
	if (is("call-past-end"))
		call_host(line, 0, 16, UINT64_MAX);
	while (is("call-forever"))
		call_host(line, 0, 16, 16);
}

static void fork_idler(void)
{
	if (!syscall(SYS_clone, TWIN_CLONE_FLAGS, 0, 0, 0, 0))
		for (;;)
			ppoll(NULL, 0, NULL, NULL);
}

/* The host consents to a fork only once it has the answer. */
static void multiply(struct worker *worker, struct slot *slot)
{
	slot->answered = worker->number;
	channel_announce(&worker->end);
	for (int i = 0; i < 3; i++)
		fork_idler();
}

static int start_garbled(struct recompiler *recompiler, const struct engine *engine,
			 UNUSED const struct code_order *order)
{
	static struct random random;
	struct mailbox *mailbox = ((struct twin *)recompiler)->mailbox;

	random.state += host;
	random_fill(&random, mailbox, sizeof(*mailbox) + order_size(engine->program, PAGE));
	return send(FD_TWIN, "", 1, 0) != 1;
}

/* Marks the data while it still can, and later looks for the mark beyond the end of the text. */
static void stretch_text(const struct code_space *space, bool is_loading)
{
	u8 *text = space->data - space->text_room;

	if (is_loading)
		*space->data = 1;
	else if (munmap(space->data, space->data_room) ||
		 mremap(text, space->text_room, space->text_room + 1, 0) != text ||
		 *(volatile u8 *)space->data)
		__builtin_trap();
}

static void misuse_twin(struct twin *twin)
{
	const struct code_space *space = twin->spaces;

	if (is("write-text"))
		((volatile u8 *)space->data)[-1] = 0;
	if (is("write-data"))
		*(volatile u8 *)space->data = 0;
	if (is("run-data"))
		((void (*)(void))(uintptr_t)space->data)();
	if (is("unseal-text"))
		mprotect(space->data - space->text_room, PAGE, PROT_READ | PROT_WRITE);
	if (is("fork-twin"))
		fork_idler();
	if (is("garble-orders"))
		twin->recompiler.start = start_garbled;
}

static void misbehave_before(struct worker *worker, struct slot *slot)
{
	call_kernel(worker);
	misuse_helpers(&worker->engine.host);
	misuse_twin(&worker->twin);
	if (is("look-around"))
		check_inheritance();
	if (is("hog"))
		exhaust_memory();
	if (is("crash"))
		*(volatile u8 *)worker->blocks[0].bytes = 0;
	if (is("write-block"))
		worker->blocks[0].bytes[0] = 1;
	while (is("write-file") && channel_drain(&worker->end))
		continue;
	if (is("write-file"))
		*(u8 *)mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, FD_BLOCK, 0) = 0;
	if (is("want-writable"))
		slot->post.flags |= POST_WRITABLE;
	while (is("spin"))
		__asm__ volatile("");
	while (is("chatter"))
		send(FD_SOCKET, "", 1, MSG_DONTWAIT);
	if (is("hang"))
		ppoll(NULL, 0, NULL, NULL);
}

static void lie_about_packets(struct slot *slot)
{
	struct wire_outcome outcome = { .len = slot->lengths[0].len,
					.wire_len = slot->lengths[0].wire_len };

	if (is("lengthen"))
		outcome.len += slot->contexts[0].tailroom + 1;
	else if (is("move"))
		outcome.moved = -slot->contexts[0].headroom - 1;
	else if (is("long-metadata"))
		outcome.meta_len = slot->contexts[0].headroom + 1;
	else if (is("bad-status"))
		outcome.status = KELP_STATUS_WORKER_LOST;
	else
		return;
	slot->verdicts.has_outcomes = true;
	slot->verdicts.outcomes[0] = outcome;
}

static void lie_about_skim(struct kelp_skimmed *skimmed)
{
	skimmed->size += is("skim-past-end");
	skimmed->picks[0].size += is("pick-overlapping");
	skimmed->picks[skimmed->pick_count - 1].size += is("pick-past-end");
	skimmed->counts[0] += is("count-more");
	if (is("pick-too-many"))
		skimmed->pick_count = skimmed->packets = skimmed->records = KELP_MAX_PICKS + 1;
}

static void lie_about_reply(struct slot *slot)
{
	if (is("long-reply"))
		slot->reply.size = MAX_REPLY_BYTES + 1ULL;
	if (is("short-reply"))
		slot->reply.size = 1;
	if (is("bad-result"))
		slot->reply.result = 1;
	if (is("bad-count"))
		slot->reply.count = UINT64_MAX;
	if (is("claim-writes"))
		((struct engine_info *)slot->bytes)->flags |= KELP_INFO_WRITES_PACKETS;
	if (is("third-tier"))
		((struct kelp_tier *)slot->bytes)->tier = 3;
	if (is("unknown-tier-flag"))
		((struct kelp_tier *)slot->bytes)->flags = 1U << 31;
	if (is("long-tier"))
		((struct kelp_tier *)slot->bytes)->reserved[6] = 1;
	if (is("long-event")) {
		*(struct event *)slot->bytes = (struct event){ .size = 1 };
		slot->reply.size = sizeof(struct event);
	}
}

/* Damages a few words of the answer, and of the bytes that go with it. */
static void scribble(struct slot *slot)
{
	static const u32 words[] = { 0, 1, 2, 8, 63, 64, 300, 70000, INT32_MAX, -1U, -64U };
	static struct random random;
	u32 *const places[] = { (u32 *)&slot->reply, (u32 *)slot->verdicts.outcomes,
				(u32 *)slot->bytes };

	random.state += host;
	for (int i = 0; i < 2; i++)
		random_pick(&random, places)[random_below(&random, 10)] =
			random_pick(&random, words);
}

/* Keeps the first block's descriptor, so that the next one arrives in place of the commons. */
static void punch_block(struct worker *worker, struct slot *slot, bool is_second)
{
	const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

	while (channel_drain(&worker->end))
		continue;
	if (is_second &&
	    (lseek(FD_COMMONS, 0, SEEK_END) <= 0 || !fallocate(FD_COMMONS, mode, 0, PAGE)))
		__builtin_trap();
	slot->reply = (struct wire_reply){ 0 };
}

void __wrap_worker_serve(struct worker *worker, struct slot *slot)
{
	const long post = slot->posted;

	if (post == 1)
		read_orders(slot);
	if (post == chosen_post)
		misbehave_before(worker, slot);
	if (post >= chosen_post && is("stretch-text"))
		stretch_text(worker->twin.spaces, post == chosen_post);
	if (post >= chosen_post && is("never-start"))
		worker->end.channel->pause = PAUSE_FOR_EVENTS;
	if (post >= chosen_post && is("punch-block"))
		punch_block(worker, slot, post > chosen_post);
	else
		__real_worker_serve(worker, slot);
	if (post == chosen_post && slot->post.kind == POST_PACKETS)
		lie_about_packets(slot);
	else if (post == chosen_post && slot->post.kind == POST_SKIM)
		lie_about_skim(&slot->skimmed);
	else if (post == chosen_post)
		lie_about_reply(slot);
	if (post == chosen_post && is("multiply"))
		multiply(worker, slot);
	/* This one takes HOST as its seed. */
	if (post >= chosen_post && is("scribble"))
		scribble(slot);
}

#include "sandbox/worker/twin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/worker/policy.h"

enum {
	TEXT_BYTES = 8 << 20,
	DATA_BYTES = 24 << 20,
	SPACES_BYTES = TWIN_SPACES * (TEXT_BYTES + DATA_BYTES),
	MAILBOX_BYTES = sizeof(struct mailbox) + MAX_ORDER_BYTES,
	ALL_BYTES = SPACES_BYTES + MAILBOX_BYTES,
	LIMIT_SHARE = 64, /* of a limit on address space, the part that all this may take */
};

/* The twin's side. */

static void fill_orders(const struct twin *twin, const struct engine *engine)
{
	struct mailbox *mailbox = twin->mailbox;
	struct code_order *order = NULL;
	struct product product;
	struct host_maps maps;
	u8 bell;

	while (recv(FD_WORKER, &bell, 1, 0) == 1) {
		const struct jit_options options = {
			.space = &twin->spaces[LOAD_ONCE(mailbox->space) % TWIN_SPACES]
		};

		if (!order && find_host_maps(engine, &maps))
			order = malloc(order_size(engine->program, maps.bytes));
		if (!order)
			return;
		memcpy(order, mailbox->order, order_size(engine->program, maps.bytes));
		order_compile(order, engine, &maps, options, &product);
		mailbox->product = product;
		send(FD_WORKER, &bell, 1, MSG_NOSIGNAL);
	}
}

static _Noreturn void be_twin(const struct twin *twin, const struct engine *engine)
{
	if (!close(FD_SOCKET) && !close(FD_TWIN) && !policy_enter_compiling())
		fill_orders(twin, engine);
	_exit(0);
}

/* The worker's side. */

static int start(struct recompiler *recompiler, const struct engine *engine,
		 const struct code_order *order)
{
	struct twin *twin = (struct twin *)recompiler;
	const struct tiers *tiers = &engine->tiers;

	if (!twin->is_alive)
		return -ECHILD;
	twin->mailbox->space = tiers->second.tables.space == &twin->spaces[0];
	memcpy(twin->mailbox->order, order, order_size(engine->program, tiers->host_maps.bytes));
	twin->is_alive = send(FD_TWIN, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
	return twin->is_alive ? 0 : -ECHILD;
}

static struct product *collect(struct recompiler *recompiler, bool waits)
{
	struct twin *twin = (struct twin *)recompiler;
	struct product *product = &twin->mailbox->product;
	u8 bell;
	const ssize_t got = recv(FD_TWIN, &bell, 1, waits ? 0 : MSG_DONTWAIT);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return NULL;
	twin->is_alive = got == 1;
	if (!twin->is_alive)
		*product = (struct product){ .err = -ECHILD };
	product->err = product->err ?: jit_seal(&product->code, NULL);
	return product;
}

/* The twin reads an engine of its own. */
static void interrupt(UNUSED struct recompiler *recompiler)
{
}

/* Each part is a file of its own, or mremap() could stretch one with its rights over the next. */
static bool share(u8 *at, size_t size)
{
	return mmap(at, size, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static bool lay_out(struct twin *twin, u8 *next)
{
	for (u32 i = 0; i < TWIN_SPACES; i++, next += TEXT_BYTES + DATA_BYTES) {
		twin->spaces[i] = (struct code_space){ next + TEXT_BYTES, TEXT_BYTES, DATA_BYTES };
		if (!share(next, TEXT_BYTES) || !share(next + TEXT_BYTES, DATA_BYTES))
			return false;
	}
	return share(next, MAILBOX_BYTES);
}

static bool make_bell(void)
{
	int ends[2];
	bool is_made;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return false;
	is_made = dup3(ends[0], FD_TWIN, 0) >= 0 && dup3(ends[1], FD_WORKER, 0) >= 0;
	close(ends[0]);
	close(ends[1]);
	return is_made;
}

struct recompiler *twin_prepare(struct twin *twin, struct channel *channel)
{
	struct rlimit limit;
	u8 *all;

	if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur / LIMIT_SHARE < ALL_BYTES ||
	    madvise(channel, sizeof(*channel), MADV_DONTFORK))
		return NULL;
	all = mmap(NULL, ALL_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (all == MAP_FAILED)
		return NULL;
	if (!lay_out(twin, all) || !make_bell()) {
		munmap(all, ALL_BYTES);
		return NULL;
	}
	twin->mailbox = (struct mailbox *)(all + SPACES_BYTES);
	twin->recompiler = (struct recompiler){ start, collect, interrupt, { all, SPACES_BYTES } };
	return &twin->recompiler;
}

static bool give_up_writing(const struct code_space *space)
{
	return !mprotect(space->data - space->text_room, space->text_room, PROT_READ | PROT_EXEC) &&
	       !mprotect(space->data, space->data_room, PROT_READ);
}

void twin_fork(struct twin *twin, const struct engine *engine)
{
	const long pid = syscall(SYS_clone, TWIN_CLONE_FLAGS, 0L, 0L, 0L, 0L);

	if (!pid)
		be_twin(twin, engine);
	/* A filter that the host has passed on may refuse it, while the host waits to be asked. */
	if (pid < 0)
		sendmsg(FD_LIFELINE,
			&(struct msghdr){ .msg_iov = &(struct iovec){ "", 1 }, .msg_iovlen = 1 },
			MSG_DONTWAIT | MSG_NOSIGNAL);
	twin->is_alive = pid > 0 && !close(FD_WORKER);
	for (u32 i = 0; i < TWIN_SPACES; i++)
		twin->is_alive = twin->is_alive && give_up_writing(&twin->spaces[i]);
	if (!twin->is_alive)
		twin_forgo(twin);
}

void twin_forgo(struct twin *twin)
{
	if (!twin->mailbox)
		return;
	munmap((u8 *)twin->mailbox - SPACES_BYTES, ALL_BYTES);
	close(FD_TWIN);
	close(FD_WORKER);
	twin->mailbox = NULL;
}

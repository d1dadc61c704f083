#include "fuzz/targets/own_caller.h"

#include <fcntl.h>
#include <unistd.h>

#include "fuzz/finding.h"

enum { FIRST_PLACE = 8, FUEL = 10000 };

static bool copy(const struct caller *caller, enum copy_direction direction, void *own, u64 address,
		 size_t size)
{
	u8 *memory = ((struct own_caller *)caller)->memory;

	if (!address || address > CALLER_BYTES || size > CALLER_BYTES - address)
		return false;
	if (direction == FROM_CALLER)
		memcpy(own, memory + address, size);
	else
		memcpy(memory + address, own, size);
	return true;
}

static int give(const struct caller *caller, int fd, int number)
{
	struct own_caller *own = (struct own_caller *)caller;
	u32 place = 0;

	if (number != ANY_NUMBER)
		return dup3(fd, number, O_CLOEXEC);
	while (place < own->given_count && own->given[place] >= 0)
		place++;
	if (place == MOST_GIVEN)
		return -EMFILE;
	own->given[place] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	own->given_count = MAX(own->given_count, place + 1);
	return own->given[place] < 0 ? -errno : own->given[place];
}

static bool never_waits(const struct caller *caller UNUSED)
{
	return false;
}

static void hear(void *context UNUSED, const char *message)
{
	require(*message, "server: it says nothing");
}

static void hear_print(void *context UNUSED, const char *text UNUSED, size_t size UNUSED)
{
}

static void let_close(void *context UNUSED, struct kelp *kelp UNUSED)
{
}

static bool traces_some(void *context UNUSED, u64 run)
{
	return run % 8 == 7;
}

static void see_trace(void *context UNUSED, const struct traced_run *run)
{
	require(run->text, "server: a trace has no text");
}

void own_caller_open(struct own_caller *own, u32 flags)
{
	static const struct server_hooks hooks = { hear, hear_print, let_close, traces_some,
						   see_trace };
	const struct server_options options = {
		.kelp = { .flags = flags | KELP_IN_PROCESS, .fuel = FUEL, .cpus = CALLER_CPUS },
		.kernel_types = "/dev/null",
		.hooks = &hooks,
	};

	*own = (struct own_caller){ .caller = { getpid(), copy, give, never_waits },
				    .server = server_open(&options) };
	require(own->server, "out of memory");
}

void own_caller_close(struct own_caller *own)
{
	for (u32 i = 0; i < own->given_count; i++)
		if (own->given[i] >= 0)
			close(own->given[i]);
	server_close(own->server);
}

u64 own_caller_place(struct own_caller *own, const void *bytes, size_t size)
{
	const u32 address = FIRST_PLACE + own->used;

	require(size <= CALLER_BYTES - address, "the caller's memory is full");
	if (bytes)
		memcpy(own->memory + address, bytes, size);
	else
		memset(own->memory + address, 0, size);
	own->used += ALIGN_UP(size, sizeof(u64));
	return address;
}

long own_caller_bpf(struct own_caller *own, enum bpf_cmd command, union bpf_attr *attr)
{
	const u64 address = own_caller_place(own, attr, sizeof(*attr));
	const long result = server_bpf(own->server, &own->caller, command, address, sizeof(*attr));

	memcpy(attr, own->memory + address, sizeof(*attr));
	own->used = 0;
	return result;
}

void own_caller_drop(struct own_caller *own, int fd)
{
	for (u32 i = 0; i < own->given_count; i++) {
		if (own->given[i] != fd || fd < 0)
			continue;
		close(fd);
		own->given[i] = -1;
	}
}

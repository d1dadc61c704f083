#include "tests/support/kernel.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/if_ether.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "bytecode/abi/map_kinds.h"
#include "tests/support/kernel_types.h"
#include "tests/support/kfuncs.h"

/* The kernel wants the bytes that a command does not use to be zero. */
#define BPF(command, ...)                           \
	({                                          \
		static const union bpf_attr zeros_; \
		union bpf_attr attr = zeros_;       \
                                                    \
		__VA_ARGS__;                        \
		bpf_call(command, &attr);           \
	})

static int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
	const long result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	return result < 0 ? -errno : (int)result;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		abort();
	return memory;
}

bool kernel_is_available(void)
{
	/* A device map takes the same privileges as a networking program. */
	const int fd = BPF(BPF_MAP_CREATE, attr.map_type = BPF_MAP_TYPE_DEVMAP, attr.key_size = 4,
			   attr.value_size = 4, attr.max_entries = 1);

	return fd >= 0 && !close(fd);
}

/*
 * The kernel needs types only to find locks and timers, and to accept callbacks. So in place
 * of the object's own BTF it gets one that says just that much.
 */
enum { TYPE_INT = 1, TYPE_LOCK, TYPE_TIMER, TYPE_PROTOTYPE, TYPE_FUNCTION, TYPE_KEY, TYPE_VALUE };
enum { NAME_ANY = 1, NAME_LOCK = 3, NAME_TIMER = 17 };

#define TYPE(name, kind, members, size) name, BTF_KIND_##kind << 24 | (members), size

static int load_types(const struct map_def *def)
{
	const u32 offset = def->has_timer ? def->timer_offset : (u32)def->lock_offset;
	static const char names[] = "\0x\0bpf_spin_lock\0bpf_timer";
	/* clang-format off */
	const u32 types[] = {
		TYPE(NAME_ANY, INT, 0, 4), 32,
		TYPE(NAME_LOCK, STRUCT, 1, 4), NAME_ANY, TYPE_INT, 0,
		TYPE(NAME_TIMER, STRUCT, 1, 16), NAME_ANY, TYPE_INT, 0,
		TYPE(0, FUNC_PROTO, 0, TYPE_INT),
		TYPE(NAME_ANY, FUNC, BTF_FUNC_STATIC, TYPE_PROTOTYPE),
		TYPE(0, STRUCT, 0, def->key_size),
		TYPE(0, STRUCT, 1, def->value_size),
		NAME_ANY, def->has_timer ? TYPE_TIMER : TYPE_LOCK, 8 * offset,
	};
	/* clang-format on */
	const struct btf_header header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.hdr_len = sizeof(header),
		.type_len = sizeof(types),
		.str_off = sizeof(types),
		.str_len = sizeof(names),
	};
	u8 bytes[sizeof(header) + sizeof(types) + sizeof(names)];

	memcpy(mempcpy(mempcpy(bytes, &header, sizeof(header)), types, sizeof(types)), names,
	       sizeof(names));
	return BPF(BPF_BTF_LOAD, attr.btf = (uintptr_t)bytes, attr.btf_size = sizeof(bytes));
}

static int create_map(const struct kernel *kernel, const struct map_def *def)
{
	const bool has_types = def->lock_offset >= 0 || def->has_timer;
	const int inner = def->inner ? create_map(kernel, def->inner) : 0;
	const int btf = has_types ? load_types(def) : 0;
	const bool per_cpu_slots = def->kind == BPF_MAP_TYPE_PERF_EVENT_ARRAY && !def->max_entries;
	const u32 key_type = def->key_size == 4 ? TYPE_INT : TYPE_KEY;
	const int fd = BPF(BPF_MAP_CREATE, attr.map_type = def->kind, attr.key_size = def->key_size,
			   attr.value_size = def->value_size, attr.map_flags = def->flags,
			   attr.max_entries = per_cpu_slots ? kernel->cpu_count : def->max_entries,
			   attr.map_extra = def->extra, attr.inner_map_fd = inner,
			   attr.btf_fd = btf, attr.btf_key_type_id = has_types ? key_type : 0,
			   attr.btf_value_type_id = has_types ? TYPE_VALUE : 0);

	if (inner > 0)
		close(inner);
	if (btf > 0)
		close(btf);
	return fd;
}

static int fill_map(const struct kernel *kernel, u32 map)
{
	const struct map_def *def = &kernel->object->maps.at[map];
	const u32 zero = 0;
	int err = def->initial ? kernel_map_update(kernel, map, &zero, def->initial, BPF_ANY) : 0;

	if (!err && def->is_constant)
		err = BPF(BPF_MAP_FREEZE, attr.map_fd = kernel->map_fds[map]);
	for (u32 i = 0; !err && def->inner && i < def->slots.count; i++)
		err = kernel_map_update(kernel, map, &def->slots.at[i].key,
					&kernel->map_fds[def->slots.at[i].target], BPF_ANY);
	return err;
}

/* Runs on CPUs @first to @last, as far as they are allowed. */
static int use_cpus(u32 first, u32 last)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (u32 cpu = first; cpu <= last; cpu++)
		CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set) ? -errno : 0;
}

int kernel_open(struct kernel *kernel, const struct object *object)
{
	int err;

	*kernel = (struct kernel){
		.object = object,
		.map_fds = allocate(object->maps.count, sizeof(int)),
		.btf_fd = load_types(&(struct map_def){ .key_size = 4, .value_size = 4 }),
		.cpu_count = get_nprocs_conf(),
	};
	/* CPU 0 is the one that kelp claims to be. */
	if (use_cpus(0, 0))
		kernel->cpu = sched_getcpu();
	err = use_cpus(kernel->cpu, kernel->cpu);
	for (u32 i = 0; i < object->maps.count; i++)
		kernel->map_fds[i] = create_map(kernel, &object->maps.at[i]);
	for (u32 i = 0; !err && i < object->maps.count; i++)
		if (kernel->map_fds[i] >= 0)
			err = fill_map(kernel, i);
	return kernel->btf_fd < 0 ? kernel->btf_fd : err;
}

void kernel_close(struct kernel *kernel)
{
	for (u32 i = 0; i < kernel->object->maps.count; i++)
		close(kernel->map_fds[i]);
	close(kernel->btf_fd);
	free(kernel->map_fds);
	use_cpus(0, kernel->cpu_count - 1);
}

enum { LOG_ACCOUNT = 1, LOG_OUTCOME = 4 };

/* What a loader says of a program. */
struct claims {
	const char *licence;
	int btf_fd; /* or 0 */
	bool has_own_types;
	u32 log_level;
};

/* kelp numbers maps in its instructions just as the kernel's array of descriptors does. */
static int load_program(const struct kernel *kernel, const struct program *program,
			struct claims claims, char *log, size_t log_size)
{
	static const u32 types[KELP_TYPE_CLASSIC + 1] = {
		[KELP_TYPE_XDP] = BPF_PROG_TYPE_XDP,
		[KELP_TYPE_TC] = BPF_PROG_TYPE_SCHED_CLS,
		[KELP_TYPE_SOCKET] = BPF_PROG_TYPE_SOCKET_FILTER,
	};
	const u32 count = program->functions.count;
	struct insn *insns = allocate(program->insns.count, sizeof(*insns));
	struct bpf_func_info *functions;
	int fd;

	if (log)
		log[0] = 0;
	if (!copy_with_kernel_functions(insns, program)) {
		free(insns);
		return -ENOSYS;
	}
	functions = allocate(count, sizeof(*functions));
	for (u32 i = 0; i < count; i++)
		functions[i] = (struct bpf_func_info){
			program->functions.at[i].start,
			claims.has_own_types ? program->functions.at[i].declaration : TYPE_FUNCTION
		};
	fd = BPF(BPF_PROG_LOAD, attr.prog_type = types[program->type],
		 attr.insns = (uintptr_t)insns, attr.insn_cnt = program->insns.count,
		 attr.license = (uintptr_t)claims.licence,
		 attr.fd_array = (uintptr_t)kernel->map_fds, attr.prog_btf_fd = claims.btf_fd,
		 attr.func_info = (uintptr_t)functions,
		 attr.func_info_cnt = claims.btf_fd ? count : 0,
		 attr.func_info_rec_size = sizeof(*functions), attr.log_buf = (uintptr_t)log,
		 attr.log_size = log ? log_size : 0, attr.log_level = log ? claims.log_level : 0);
	free(functions);
	free(insns);
	return fd;
}

int kernel_load(const struct kernel *kernel, const struct program *program, char *log,
		size_t log_size)
{
	return load_program(kernel, program,
			    (struct claims){ "Dual MIT/GPL", kernel->btf_fd, false, LOG_ACCOUNT },
			    log, log_size);
}

int kernel_judge(const struct kernel *kernel, const struct program *program, void *elf, size_t size,
		 char *log, size_t log_size)
{
	const void *types = prepare_types(program, elf, &size);
	const int btf =
		types ? BPF(BPF_BTF_LOAD, attr.btf = (uintptr_t)types, attr.btf_size = size) : 0;
	int fd;

	if (btf < 0)
		return -ENOEXEC;
	fd = load_program(kernel, program,
			  (struct claims){ program->object->licence, btf, true, LOG_OUTCOME }, log,
			  log_size);
	if (btf)
		close(btf);
	return fd < 0 ? fd : close(fd);
}

/* Runs a @command that takes a value, which for a per-CPU map is one of many. */
static int with_value(const struct kernel *kernel, enum bpf_cmd command, u32 map, const void *key,
		      void *value, u64 flags)
{
	const struct map_def *def = &kernel->object->maps.at[map];
	const size_t stride = ALIGN_UP(def->value_size, 8);
	const bool is_per_cpu = strstr(map_kind(def->kind)->name, "percpu");
	u8 *values = allocate(kernel->cpu_count, stride);
	u8 *ours = values + (is_per_cpu ? kernel->cpu * stride : 0);
	int err;

	if (command == BPF_MAP_UPDATE_ELEM)
		memcpy(ours, value, def->value_size);
	err = BPF(command, attr.map_fd = kernel->map_fds[map], attr.flags = flags,
		  attr.key = def->key_size ? (uintptr_t)key : 0, attr.value = (uintptr_t)values);
	if (!err && command != BPF_MAP_UPDATE_ELEM && value)
		memcpy(value, ours, def->value_size);
	free(values);
	return err;
}

int kernel_map_update(const struct kernel *kernel, u32 map, const void *key, const void *value,
		      u64 flags)
{
	return with_value(kernel, BPF_MAP_UPDATE_ELEM, map, key, (void *)value, flags);
}

int kernel_map_lookup(const struct kernel *kernel, u32 map, const void *key, void *value)
{
	return with_value(kernel, BPF_MAP_LOOKUP_ELEM, map, key, value, 0);
}

int kernel_map_delete(const struct kernel *kernel, u32 map, const void *key)
{
	if (!kernel->object->maps.at[map].key_size)
		return with_value(kernel, BPF_MAP_LOOKUP_AND_DELETE_ELEM, map, NULL, NULL, 0);
	return BPF(BPF_MAP_DELETE_ELEM, attr.map_fd = kernel->map_fds[map],
		   attr.key = (uintptr_t)key);
}

int kernel_map_next_key(const struct kernel *kernel, u32 map, const void *key, void *next)
{
	return BPF(BPF_MAP_GET_NEXT_KEY, attr.map_fd = kernel->map_fds[map],
		   attr.key = (uintptr_t)key, attr.next_key = (uintptr_t)next);
}

int kernel_run(int program_fd, enum kelp_type type, struct kelp_packet *packet, u32 *verdict)
{
	/* A test run takes an Ethernet header off for a socket filter, so that gets a second. */
	const u32 extra = type == KELP_TYPE_SOCKET ? ETH_HLEN : 0;
	const struct __sk_buff skb = { .ingress_ifindex = 1, .tstamp = packet->time_ns };
	const u32 room = packet->len + packet->tailroom;
	u8 *input = allocate(extra + packet->len, 1);
	union bpf_attr attr;
	int err;

	memcpy(mempcpy(input, packet->data, MIN(extra, packet->len)), packet->data, packet->len);
	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = program_fd;
	attr.test.data_in = (uintptr_t)input;
	attr.test.data_size_in = extra + packet->len;
	if (!extra) {
		attr.test.data_out = (uintptr_t)packet->data;
		attr.test.data_size_out = room;
	}
	if (type != KELP_TYPE_XDP) {
		attr.test.ctx_in = (uintptr_t)&skb;
		attr.test.ctx_size_in = sizeof(skb);
	}
	err = bpf_call(BPF_PROG_TEST_RUN, &attr);
	free(input);
	if (!err && !extra) {
		packet->len = attr.test.data_size_out;
		packet->tailroom = MIN(room - packet->len, UINT16_MAX);
	}
	*verdict = attr.test.retval;
	return err;
}

int kernel_time(int program_fd, const void *frame, u32 len, u32 repeat, u32 *last_verdict)
{
	union bpf_attr attr;
	int err;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = program_fd;
	attr.test.data_in = (uintptr_t)frame;
	attr.test.data_size_in = len;
	attr.test.repeat = repeat;
	err = bpf_call(BPF_PROG_TEST_RUN, &attr);
	*last_verdict = attr.test.retval;
	return err ? err : (int)attr.test.duration;
}

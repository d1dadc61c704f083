/*
 * Sound bpf(2) calls, against a model. Each program adds one to a map's first value, or to that of
 * the map in a slot, sends its number to a ring, and tail-calls through a slot. Descriptors are
 * closed at any time. Half of the inputs leave the model at some step, and from there on damage
 * their calls.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bytecode/insn.h"
#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/targets/own_caller.h"
#include "fuzz/targets/targets.h"

enum { MOST_MAPS = 24, MOST_PROGRAMS = 24, KEYS = 4, SLOTS = 3, MOST_CALLS = 33, RECORD = 16 };
enum { MOST_STEPS = 400, NONE = -1 };

struct model_map {
	int fd; /* or NONE */
	u32 id;
	bool is_hash;
	u64 *mapping;
	bool has[KEYS];
	u64 values[KEYS];
};

struct model_program {
	int fd, map; /* NONE for the one in the outer map */
	u32 id, slot;
};

struct model {
	struct own_caller own;
	struct choices choices;
	bool damages; /* and so checks nothing */
	struct model_map maps[MOST_MAPS];
	struct model_program programs[MOST_PROGRAMS];
	u32 map_count, program_count;
	int outer, stages, ring; /* descriptors */
	int inner, slots[SLOTS];
	u8 *ring_memory;
	size_t ring_size;
	u32 *unread, unread_count;
};

#define expect(m, condition, ...) require((condition) || (m)->damages, "server: " __VA_ARGS__)
#define ATTR(...) (&(union bpf_attr){ __VA_ARGS__ })

static void damage(struct model *m, union bpf_attr *attr)
{
	u32 *words = (u32 *)attr;

	for (u32 i = choose_below(&m->choices, 3); i--;)
		m->own.memory[choose_below(&m->choices, m->own.used + 8)] =
			choose_byte(&m->choices);
	words[choose_below(&m->choices, choose_rarely(&m->choices, 4) ? sizeof(*attr) / 4 : 8)] =
		choose_rarely(&m->choices, 4) ? (u32)choose_number(&m->choices) :
						choose_below(&m->choices, 64);
}

static long bpf(struct model *m, enum bpf_cmd command, const union bpf_attr *given, size_t size,
		union bpf_attr *left)
{
	union bpf_attr attr;
	long result;

	memset(&attr, 0, sizeof(attr));
	memcpy(&attr, given, size);
	if (m->damages && choose_rarely(&m->choices, 3))
		damage(m, &attr);
	if (m->damages && choose_rarely(&m->choices, 16))
		command = choose_below(&m->choices, BPF_PROG_BIND_MAP + 1);
	/* Larger maps only take time. */
	if (command == BPF_MAP_CREATE && (u64)attr.max_entries * attr.value_size > BIT(20))
		attr.max_entries = 0;
	result = own_caller_bpf(&m->own, command, &attr);
	if (left)
		*left = attr;
	return result;
}

#define END_OF(member) (offsetof(union bpf_attr, member) + sizeof(((union bpf_attr *)0)->member))
#define PLACE(m, type, value) own_caller_place(&(m)->own, &(type){ value }, sizeof(type))

static int create(struct model *m, u32 kind, u32 value_size, u32 entries, u32 flags, int inner)
{
	return (int)bpf(m, BPF_MAP_CREATE,
			ATTR(.map_type = kind, .key_size = value_size ? sizeof(u32) : 0,
			     .value_size = value_size, .max_entries = entries, .map_flags = flags,
			     .inner_map_fd = (u32)inner),
			END_OF(inner_map_fd), NULL);
}

static u32 id_of(struct model *m, int fd)
{
	const u64 info = own_caller_place(&m->own, NULL, 2 * sizeof(u32));
	u32 id;

	bpf(m, BPF_OBJ_GET_INFO_BY_FD, ATTR(.info = { (u32)fd, 2 * sizeof(u32), info }),
	    END_OF(info), NULL);
	return *(u32 *)memcpy(&id, m->own.memory + info + sizeof(u32), sizeof(id));
}

/* @value is in and out. */
static long on_element(struct model *m, enum bpf_cmd command, int fd, u32 key, u64 *value)
{
	const u64 at = value ? PLACE(m, u64, *value) : 0;
	const long result =
		bpf(m, command, ATTR(.map_fd = (u32)fd, .key = PLACE(m, u32, key), .value = at),
		    END_OF(flags), NULL);

	if (value)
		memcpy(value, m->own.memory + at, sizeof(*value));
	return result;
}

static void *map_memory_of(struct model *m, int fd, size_t offset, size_t size, bool is_writable)
{
	void *memory;

	if (server_mmap(m->own.server, &m->own.caller, fd, offset, size, is_writable) !=
	    SERVER_PASSES)
		return NULL;
	memory = mmap(NULL, size, PROT_READ | (is_writable ? PROT_WRITE : 0), MAP_SHARED, fd,
		      (off_t)offset);
	return memory == MAP_FAILED ? NULL : memory;
}

static void add_map(struct model *m)
{
	struct model_map *map = &m->maps[m->map_count];

	if (m->map_count == MOST_MAPS)
		return;
	m->map_count++;
	map->is_hash = choose_rarely(&m->choices, 3);
	map->fd = map->is_hash ?
			  create(m, BPF_MAP_TYPE_HASH, sizeof(u64), KEYS, 0, 0) :
			  create(m, BPF_MAP_TYPE_ARRAY, sizeof(u64), KEYS, BPF_F_MMAPABLE, 0);
	expect(m, map->fd >= 0, "a map cannot be made");
	map->id = id_of(m, map->fd);
	memset(map->has, !map->is_hash, sizeof(map->has));
	if (!map->is_hash && !m->damages && choose_rarely(&m->choices, 2))
		map->mapping = map_memory_of(m, map->fd, 0, sizeof(map->values), true);
}

/* NULL unless the one that is chosen is open. */
static struct model_map *choose_map(struct model *m)
{
	struct model_map *map = &m->maps[choose_below(&m->choices, m->map_count)];

	return map->fd >= 0 ? map : NULL;
}

static struct model_program *choose_program(struct model *m)
{
	struct model_program *program =
		&m->programs[choose_below(&m->choices, m->program_count ?: 1)];

	return m->program_count && program->fd >= 0 ? program : NULL;
}

static void change_map(struct model *m)
{
	struct model_map *map = choose_map(m);
	const u32 key = choose_below(&m->choices, KEYS);
	u64 value = choose_number(&m->choices);

	if (!map)
		return;
	if (map->is_hash && choose_rarely(&m->choices, 3)) {
		expect(m, !on_element(m, BPF_MAP_DELETE_ELEM, map->fd, key, NULL) == map->has[key],
		       "a deletion is wrong");
		map->has[key] = false;
		return;
	}
	map->has[key] = true;
	map->values[key] = value;
	if (map->mapping && choose_rarely(&m->choices, 2))
		map->mapping[key] = value;
	else
		expect(m, !on_element(m, BPF_MAP_UPDATE_ELEM, map->fd, key, &value),
		       "an update fails");
}

static void check_walk(struct model *m, const struct model_map *map)
{
	bool has[KEYS] = { 0 };
	u32 key = 0;

	for (u32 count = 0; count <= KEYS; count++) {
		const u64 at = PLACE(m, u32, key);

		if (bpf(m, BPF_MAP_GET_NEXT_KEY,
			ATTR(.map_fd = (u32)map->fd, .key = count ? at : 0, .next_key = at),
			END_OF(next_key), NULL))
			break;
		memcpy(&key, m->own.memory + at, sizeof(key));
		expect(m, key < KEYS && !has[key], "a walk gives key %u", key);
		has[key % KEYS] = true;
	}
	expect(m, !memcmp(has, map->has, sizeof(has)), "a walk misses a key");
}

static void check_batch(struct model *m, const struct model_map *map)
{
	const u64 keys = own_caller_place(&m->own, NULL, (KEYS + 1) * sizeof(u32));
	const u64 values = own_caller_place(&m->own, NULL, (KEYS + 1) * sizeof(u64));
	union bpf_attr left;
	u32 count = 0;

	bpf(m, BPF_MAP_LOOKUP_BATCH,
	    ATTR(.batch = { 0, PLACE(m, u32, 0), keys, values, KEYS + 1, (u32)map->fd, 0, 0 }),
	    END_OF(batch), &left);
	for (u32 i = 0; i < KEYS; i++)
		count += map->has[i];
	expect(m, left.batch.count == count, "a batch has %u elements", left.batch.count);
	for (size_t i = 0; !m->damages && i < count; i++)
		expect(m,
		       !memcmp(m->own.memory + values + i * sizeof(u64),
			       &map->values[m->own.memory[keys + i * sizeof(u32)] % KEYS],
			       sizeof(u64)),
		       "a batch has a wrong value");
}

static void check_map(struct model *m)
{
	const struct model_map *map = choose_map(m);

	for (u32 key = 0; map && key < KEYS; key++) {
		u64 value = 0;
		const bool has = !on_element(m, BPF_MAP_LOOKUP_ELEM, map->fd, key, &value);

		expect(m, has == map->has[key] && (!has || value == map->values[key]),
		       "a lookup is wrong");
		expect(m, !map->mapping || map->mapping[key] == value, "a mapping is stale");
	}
	if (map && choose_rarely(&m->choices, 2))
		check_walk(m, map);
	else if (map)
		check_batch(m, map);
}

static void nest(struct model *m)
{
	const struct model_map *map = choose_map(m);
	u64 fd = map ? (u32)map->fd : 0;
	const long result = on_element(m, map ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, m->outer,
				       0, map ? &fd : NULL);

	expect(m, !map || !result == !map->is_hash, "nesting gives %ld", result);
	if (!result)
		m->inner = map ? (int)(map - m->maps) : NONE;
}

#define OP(code, dst, src, off, imm) { code, dst, src, off, (s32)(imm) }
#define MOVE(dst, src) OP(CLASS_ALU64 | SOURCE_REG | ALU_MOV, dst, src, 0, 0)
#define SET(dst, imm) OP(CLASS_ALU64 | ALU_MOV, dst, 0, 0, imm)
#define STACK(dst, off) MOVE(dst, REG_FP), OP(CLASS_ALU64 | ALU_ADD, dst, 0, 0, off)
#define MAP(dst, fd) OP(CODE_WIDE, dst, BPF_PSEUDO_MAP_FD, 0, fd), { 0 }
#define CALL(name) OP(CLASS_JMP | JMP_CALL, 0, 0, 0, BPF_FUNC_##name)
#define IF_NULL(off) OP(CLASS_JMP | JMP_JEQ, 0, 0, off, 0)

static int load(struct model *m, const struct model_program *program, u32 number)
{
	const bool nests = program->map == NONE;
	const struct insn insns[] = {
		MOVE(6, 1),
		OP(CLASS_ST | MODE_MEM | SIZE_W, REG_FP, 0, -4, 0),
		OP(CLASS_ST | MODE_MEM | SIZE_DW, REG_FP, 0, -16, number),
		MAP(1, nests ? m->outer : m->maps[program->map].fd),
		STACK(2, -4),
		CALL(map_lookup_elem),
		IF_NULL(8),
		nests ? (struct insn)MOVE(1, 0) : (struct insn)OP(CLASS_JMP | JMP_JA, 0, 0, 4, 0),
		STACK(2, -4),
		CALL(map_lookup_elem),
		IF_NULL(3),
		OP(CLASS_LDX | MODE_MEM | SIZE_DW, 1, 0, 0, 0),
		OP(CLASS_ALU64 | ALU_ADD, 1, 0, 0, 1),
		OP(CLASS_STX | MODE_MEM | SIZE_DW, 0, 1, 0, 0),
		MAP(1, m->ring),
		STACK(2, -16),
		SET(3, sizeof(u64)),
		SET(4, 0),
		CALL(ringbuf_output),
		MOVE(1, 6),
		MAP(2, m->stages),
		SET(3, program->slot),
		CALL(tail_call),
		SET(0, number),
		OP(CLASS_JMP | JMP_EXIT, 0, 0, 0, 0),
	};
	const u64 at = own_caller_place(&m->own, insns, sizeof(insns));

	return (int)bpf(m, BPF_PROG_LOAD,
			ATTR(.prog_type = BPF_PROG_TYPE_XDP, .insn_cnt = ARRAY_SIZE(insns),
			     .insns = at,
			     .license = own_caller_place(&m->own, "GPL", sizeof("GPL"))),
			END_OF(license), NULL);
}

static void add_program(struct model *m)
{
	struct model_program *program = &m->programs[m->program_count];
	const struct model_map *map = choose_map(m);

	if (m->program_count == MOST_PROGRAMS)
		return;
	program->map = map && !choose_rarely(&m->choices, 3) ? (int)(map - m->maps) : NONE;
	program->slot = choose_below(&m->choices, SLOTS);
	program->fd = load(m, program, m->program_count++);
	expect(m, program->fd >= 0, "a load gives %d", program->fd);
	program->id = id_of(m, program->fd);
}

static void set_slot(struct model *m)
{
	const struct model_program *program = choose_program(m);
	const u32 slot = choose_below(&m->choices, SLOTS);
	u64 fd = program ? (u32)program->fd : 0;

	on_element(m, program ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, m->stages, slot,
		   program ? &fd : NULL);
	m->slots[slot] = program ? (int)(program - m->programs) : NONE;
}

static u32 run_model(struct model *m, int number)
{
	for (u32 calls = 0;; calls++) {
		const struct model_program *program = &m->programs[number];
		const int map = program->map == NONE ? m->inner : program->map;

		if (map != NONE && m->maps[map].has[0])
			m->maps[map].values[0]++;
		if ((m->unread_count + 1ULL) * RECORD < m->ring_size)
			m->unread[m->unread_count++] = (u32)number;
		if (calls == MOST_CALLS || m->slots[program->slot] == NONE)
			return (u32)number;
		number = m->slots[program->slot];
	}
}

static void run(struct model *m)
{
	enum { FRAME = 64 };
	const struct model_program *program = choose_program(m);
	const u64 frame = own_caller_place(&m->own, NULL, 2 * FRAME);
	union bpf_attr left;
	long result;

	m->own.memory[frame + FRAME + offsetof(struct xdp_md, data_end)] = FRAME;
	if (!program) {
		m->own.used = 0;
		return;
	}
	result = bpf(m, BPF_PROG_TEST_RUN,
		     ATTR(.test = { (u32)program->fd, .data_size_in = FRAME, .data_in = frame,
				    .data_out = frame, .ctx_size_in = sizeof(struct xdp_md),
				    .ctx_in = frame + FRAME }),
		     END_OF(test.ctx_out), &left);
	expect(m, !result && left.test.retval == run_model(m, (int)(program - m->programs)),
	       "a test run gives %ld, and verdict %u", result, left.test.retval);
}

static void read_ring(struct model *m)
{
	const size_t page = (size_t)getpagesize();
	u64 *consumed = m->damages ? NULL : map_memory_of(m, m->ring, 0, page, true);

	if (!consumed)
		return;
	expect(m, *(u64 *)m->ring_memory - *consumed == (u64)m->unread_count * RECORD,
	       "a ring has other than %u records", m->unread_count);
	for (u32 i = 0; i < m->unread_count; i++) {
		const u8 *record =
			m->ring_memory + page + *consumed % m->ring_size + (size_t)i * RECORD;

		expect(m, *(u32 *)record == sizeof(u64) && ((u64 *)record)[1] == m->unread[i],
		       "a record is wrong");
	}
	*consumed += (u64)m->unread_count * RECORD;
	m->unread_count = 0;
	munmap(consumed, page);
}

static void close_one(struct model *m)
{
	struct model_map *map = choose_map(m);
	struct model_program *program = choose_program(m);
	int *fd = choose_rarely(&m->choices, 2) ? (map ? &map->fd : NULL) :
						  (program ? &program->fd : NULL);

	if (!fd)
		return;
	own_caller_drop(&m->own, *fd);
	*fd = NONE;
}

static void expect_life(struct model *m, enum bpf_cmd command, u32 id, bool lives)
{
	const int fd = (int)bpf(m, command, ATTR(.start_id = id), END_OF(start_id), NULL);

	expect(m, (fd >= 0) == lives, "id %u gives %d", id, fd);
	own_caller_drop(&m->own, fd);
}

static void check_lives(struct model *m)
{
	bool is_used[MOST_MAPS] = { 0 };

	for (int i = 0; i < (int)m->program_count; i++) {
		bool lives = m->programs[i].fd >= 0;

		for (u32 slot = 0; slot < SLOTS; slot++)
			lives |= m->slots[slot] == i;
		if (lives && m->programs[i].map != NONE)
			is_used[m->programs[i].map] = true;
		expect_life(m, BPF_PROG_GET_FD_BY_ID, m->programs[i].id, lives);
	}
	for (int i = 0; i < (int)m->map_count; i++)
		expect_life(m, BPF_MAP_GET_FD_BY_ID, m->maps[i].id,
			    m->maps[i].fd >= 0 || m->maps[i].mapping || is_used[i] ||
				    m->inner == i);
}

static void begin(struct model *m)
{
	const size_t page = (size_t)getpagesize();
	int shape;

	own_caller_open(&m->own, choose_rarely(&m->choices, 2) ? KELP_INTERPRET : 0);
	shape = create(m, BPF_MAP_TYPE_ARRAY, sizeof(u64), KEYS, BPF_F_MMAPABLE, 0);
	m->outer = create(m, BPF_MAP_TYPE_ARRAY_OF_MAPS, sizeof(u32), 1, 0, shape);
	m->stages = create(m, BPF_MAP_TYPE_PROG_ARRAY, sizeof(u32), SLOTS, 0, 0);
	m->ring = create(m, BPF_MAP_TYPE_RINGBUF, 0, (u32)page, 0, 0);
	m->ring_size = page;
	m->ring_memory = map_memory_of(m, m->ring, page, 3 * page, false);
	m->unread = calloc(page / RECORD, sizeof(*m->unread));
	require(m->outer >= 0 && m->stages >= 0 && m->ring_memory && m->unread,
		"server: its first maps cannot be made");
	m->inner = NONE;
	memset(m->slots, NONE, sizeof(m->slots));
	add_map(m);
}

void fuzz_served(const u8 *bytes, size_t size)
{
	static void (*const steps[])(struct model *) = {
		add_map,  change_map, change_map, check_map, check_map, nest,	   add_program,
		set_slot, run,	      run,	  run,	     read_ring, close_one, check_lives,
	};
	struct model *m = calloc(1, sizeof(*m));
	u32 sound_steps;

	require(m, "out of memory");
	m->choices = choices_of(bytes, size);
	sound_steps = choose_rarely(&m->choices, 2) ? choose_byte(&m->choices) / 4U : MOST_STEPS;
	begin(m);
	for (u32 i = 0; i < MOST_STEPS && choices_left(&m->choices); i++) {
		m->damages = i >= sound_steps;
		choose_from(&m->choices, steps)(m);
	}
	for (u32 i = 0; i < m->map_count; i++)
		if (m->maps[i].mapping)
			munmap(m->maps[i].mapping, sizeof(m->maps[i].values));
	munmap(m->ring_memory, 3 * m->ring_size);
	own_caller_close(&m->own);
	free(m->unread);
	free(m);
}

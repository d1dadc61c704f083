/* The rows of calls.h as tables, and the ways to find one. */
#include "bytecode/abi/helpers.h"

#include <linux/bpf.h>
#include <string.h>

#include "bytecode/abi/classes.h"
#include "bytecode/abi/externs.h"
#include "bytecode/abi/map_kinds.h"
#include "bytecode/text.h"
#include "kelp.h"

enum {
	XDP = BIT(KELP_TYPE_XDP),
	TC = BIT(KELP_TYPE_TC),
	SKB = TC | BIT(KELP_TYPE_SOCKET),
	NET = XDP | SKB,
	ALL = NET | BIT(KELP_TYPE_RAW),
	EVERY = EVERY_PROGRAM_TYPE,
};

enum {
	RUN = HELPER_NEEDS_RUN,
	READS = RUN | HELPER_READS_PACKET,
	WRITES = READS | HELPER_WRITES_PACKET,
	MOVES = WRITES | HELPER_MOVES_PACKET,
	CHANGES = HELPER_WRITES_MAP,
	SPENDS = HELPER_SPENDS_FUEL,
	ACQUIRES = HELPER_ACQUIRES,
	RELEASES = HELPER_RELEASES,
	CASTS = HELPER_CASTS,
	HEAP = HELPER_USES_HEAP,
	MAKES = HEAP | HELPER_ALLOCATES | SPENDS,
	FLOW = HELPER_OF_FLOWS,
	PAYLOAD = FLOW | HELPER_READS_PACKET,
	SLEEPS = FLOW | MAKES,
};

#define CTX ARG_CONTEXT
#define NUM ARG_NUMBER
#define IN ARG_READ, ARG_SIZE
#define IN_OR_EMPTY ARG_READ, ARG_SIZE_OR_ZERO
#define IN_OR_NULL ARG_READ_OR_NULL, ARG_SIZE_OR_ZERO
#define OUT ARG_FILL, ARG_SIZE
#define OUT_OR_EMPTY ARG_FILL, ARG_SIZE_OR_ZERO

#define BRACED(...) { __VA_ARGS__ }
#define ROW(id_, prefix_, name_, types_, flags_, result_, args_, ...) \
	{ .id = (id_),                                                \
	  .prefix = #prefix_,                                         \
	  .name = #name_,                                             \
	  .types = (types_),                                          \
	  .flags = (flags_),                                          \
	  .result = RESULT_##result_,                                 \
	  .args = BRACED args_,                                       \
	  __VA_ARGS__ }
#define HELPER_ROW(name, ...) ROW(BPF_FUNC_##name, bpf_, name, __VA_ARGS__)
#define AS_HELPER(name, ...) [BPF_FUNC_##name] = HELPER_ROW(name, __VA_ARGS__),
#define AS_EXTERN(id, ...) [EXTERN_##id - EXTERN_NONE] = ROW(EXTERN_##id, __VA_ARGS__),

static const struct helper helpers[] = { HELPERS(AS_HELPER, AS_HELPER) NETWORK_HELPERS(
	AS_HELPER, AS_HELPER) STATE_HELPERS(AS_HELPER) };
static const struct helper externs[] = { EXTERNS(AS_EXTERN) STATE_EXTERNS(AS_EXTERN) IDLE_EXTERNS(
	AS_EXTERN) NETWORK_EXTERNS(AS_EXTERN) };

const struct helper *helper_by_id(u64 id)
{
	return id < ARRAY_SIZE(helpers) && helpers[id].name ? &helpers[id] : NULL;
}

const struct helper *extern_by_id(u64 id)
{
	return id > EXTERN_NONE && id < EXTERN_END ? &externs[id - EXTERN_NONE] : NULL;
}

const struct helper *extern_by_name(const char *name)
{
	for (const struct helper *row = externs + 1; row < externs + ARRAY_SIZE(externs); row++)
		if (text_starts_with(name, row->prefix) &&
		    !strcmp(name + strlen(row->prefix), row->name))
			return row;
	return NULL;
}

const struct helper *helper_called_by(struct insn insn)
{
	if (insn.code != (CLASS_JMP | JMP_CALL) || insn.src == CALL_LOCAL)
		return NULL;
	return insn.src == CALL_EXTERN ? extern_by_id((u32)insn.imm) : helper_by_id((u32)insn.imm);
}

const struct helper *helper_with_pointers(const struct helper *helper)
{
	static const struct helper in_registers =
		HELPER_ROW(trace_printk, ALL, READS | SPENDS, NUMBER,
			   (IN, ARG_FORMATTED, ARG_FORMATTED, ARG_FORMATTED),
			   .form = FORM_PRINT_POINTERS, .facts_register = 2);
	static const struct helper in_list =
		HELPER_ROW(trace_vprintk, ALL, READS | SPENDS, NUMBER, (IN, ARG_FORMATTED, NUM),
			   .form = FORM_PRINT_LIST_POINTERS, .facts_register = 2);
	static const struct helper to_buffer = HELPER_ROW(
		snprintf, ALL, READS | SPENDS, NUMBER,
		(ARG_UPDATE_OR_NULL, ARG_SIZE_OR_ZERO, ARG_STRING, ARG_FORMATTED, ARG_FORMATTED),
		.form = FORM_FORMAT_POINTERS, .facts_register = 5);

	if (helper->form == FORM_FORMAT)
		return &to_buffer;
	return helper->form == FORM_PRINT_LIST ? &in_list : &in_registers;
}

const struct helper *helper_for_map(const struct helper *helper, u32 kind)
{
	static const struct helper find = HELPER_ROW(
		map_lookup_elem, NET, RUN | ACQUIRES, POINTER_OR_NULL, (ARG_MAP, ARG_KEY),
		.form = FORM_FIND_SOCKET, .map = MAP_OF_SOCKETS, .gives = VALUE_SOCKET);
	static const struct helper store = HELPER_ROW(
		map_update_elem, NET, CHANGES, NUMBER, (ARG_MAP, ARG_KEY, ARG_POINTER, NUM),
		.form = FORM_STORE_SOCKET, .map = MAP_OF_SOCKETS, .takes = VALUE_ANY_SOCKET);
	static const struct helper test_member =
		HELPER_ROW(map_peek_elem, ALL, 0, NUMBER, (ARG_MAP, ARG_VALUE),
			   .form = FORM_MEMBERSHIP, .map = MAP_OF_MEMBERS);

	if (helper->id == BPF_FUNC_map_peek_elem && map_kind_has(kind, MAP_OF_MEMBERS))
		return &test_member;
	if (!map_kind_has(kind, MAP_OF_SOCKETS))
		return helper;
	if (helper->form == FORM_LOOKUP)
		return &find;
	return helper_register(helper, ARG_KEY) && helper_register(helper, ARG_VALUE) ? &store :
											helper;
}

u32 arg_traits(enum helper_arg arg)
{
	static const u8 traits[] = {
		[ARG_KEY] = ARG_READS | ARG_SIZED_BY_MAP,
		[ARG_VALUE] = ARG_READS | ARG_SIZED_BY_MAP,
		[ARG_VALUE_OUT] = ARG_WRITES | ARG_SIZED_BY_MAP,
		[ARG_READ] = ARG_READS,
		[ARG_READ_OR_NULL] = ARG_READS | ARG_MAY_BE_NULL,
		[ARG_FILL] = ARG_WRITES,
		[ARG_UPDATE] = ARG_READS | ARG_WRITES,
		[ARG_SIZE] = ARG_MEASURES,
		[ARG_SIZE_OR_ZERO] = ARG_MEASURES,
		[ARG_UPDATE_OR_NULL] = ARG_READS | ARG_WRITES | ARG_MAY_BE_NULL,
		[ARG_ITERATOR] = ARG_READS | ARG_WRITES,
		[ARG_DYNPTR] = ARG_READS | ARG_WRITES,
		[ARG_NEW_DYNPTR] = ARG_WRITES,
	};

	return arg < ARRAY_SIZE(traits) ? traits[arg] : 0;
}

u32 helper_size_register(const struct helper *helper, u32 reg)
{
	while (reg < ARG_COUNT && !(arg_traits(helper->args[reg - 1]) & ARG_MEASURES))
		reg++;
	return reg;
}

/* Newer kernel headers pass a number after the name. */
#define AS_NAME(name, ...) [BPF_FUNC_##name] = #name

const char *helper_name(u64 id)
{
	static const char *const names[] = { __BPF_FUNC_MAPPER(AS_NAME) };

	return id != BPF_FUNC_unspec && id < ARRAY_SIZE(names) ? names[id] : NULL;
}

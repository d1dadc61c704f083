/*
 * Jump tables and gotox, as plain instructions.
 *
 * Labels get numbers, and the tables are copied, as those numbers, into one constant map. A
 * gotox becomes a binary search for its register. The verifier bounds what is loaded from that
 * map, so it follows only the labels that the index can reach, and must prove that the search
 * never misses.
 */
#include <string.h>

#include "base/bitset.h"
#include "bytecode/load/rewrite.h"

enum {
	FIRST_LABEL = 1 << 24, /* so that a small number is no label */
	MAX_LABELS = 1 << 14,  /* in a function, which keeps a search's jumps short */
	NO_LABEL = UINT32_MAX,
};

/* Labels by their numbers, less FIRST_LABEL. */
struct span {
	u32 first, end;
};

struct table {
	u32 section, offset;
	u32 copy; /* its offset in the map */
	struct span labels;
};

struct lowering {
	struct loader *loader;
	u32 map;
	VEC(u64) entries; /* the map's value */
	VEC(u32) labels;  /* the pc of each */
	u32 *numbers;	  /* by pc: that of its label, or 0 */

	/* Of the function that is being written. */
	const struct function *function;
	VEC(struct table) tables;
	struct span all;
	bool shares_numbers; /* among its tables, since it may compare labels */
};

/* The pc that the entry at @offset of a table leads to, or NO_LABEL if that is in another function.
 */
static u32 entry_target(const struct lowering *l, const struct table_use *use, u32 offset)
{
	const struct loader *loader = l->loader;
	const struct section *section = &loader->sections.at[use->section];
	const u32 index = vec_partition(item, &section->relocations, item->offset < offset);
	u64 place = 0;

	if (section->bytes)
		memcpy(&place, section->bytes + offset, sizeof(place));
	if (index < section->relocations.count && section->relocations.at[index].offset == offset) {
		const struct relocation *relocation = &section->relocations.at[index];
		const struct symbol *symbol = &loader->symbols.at[relocation->symbol];

		if (symbol->section != use->code_section)
			return NO_LABEL;
		place += (u64)symbol->offset + (u64)(s64)relocation->addend;
	} else if (section->role == ROLE_DATA) {
		return NO_LABEL;
	}
	if (place % sizeof(struct insn))
		return NO_LABEL;
	place = place / sizeof(struct insn) + loader->sections.at[use->code_section].first;
	return place - l->function->start < l->function->count ? (u32)place : NO_LABEL;
}

static bool holds_labels(const struct lowering *l, const struct table_use *use)
{
	if (!use->size || use->size % sizeof(u64))
		return false;
	for (u32 at = 0; at < use->size; at += sizeof(u64))
		if (entry_target(l, use, use->offset + at) == NO_LABEL)
			return false;
	return true;
}

static u32 number_label(struct lowering *l, u32 pc)
{
	if (!l->shares_numbers || !l->numbers[pc]) {
		l->numbers[pc] = FIRST_LABEL + l->labels.count;
		vec_push(l->loader->arena, &l->labels, pc);
	}
	return l->numbers[pc];
}

/* NULL if it is no table of this function's labels. */
static const struct table *table_of(struct lowering *l, const struct table_use *use)
{
	struct table table = { use->section,
			       use->offset,
			       l->entries.count * (u32)sizeof(u64),
			       { l->labels.count, 0 } };

	vec_for_each(old, &l->tables)
		if (old->section == use->section && old->offset == use->offset)
			return old;
	if (!holds_labels(l, use))
		return NULL;
	if (l->entries.count + use->size / sizeof(u64) > MAX_INSNS ||
	    l->labels.count - l->all.first + use->size / sizeof(u64) > MAX_LABELS ||
	    l->tables.count == MAX_LABELS)
		load_limit(l->loader, "the jump tables of %s have more than %d entries",
			   l->function->name, MAX_LABELS);
	for (u32 at = 0; at < use->size; at += sizeof(u64))
		vec_push(l->loader->arena, &l->entries,
			 number_label(l, entry_target(l, use, use->offset + at)));
	l->all.end = table.labels.end = l->labels.count;
	vec_push(l->loader->arena, &l->tables, table);
	return &vec_last(&l->tables);
}

/* The instruction needed what kelp lacks until now: an address as an initial value. */
static void aim_at_copy(struct lowering *l, const struct table_use *use, const struct table *table)
{
	struct code *code = l->loader->object->code;
	struct insn *insn = &code->insns.at[use->pc];
	const u32 need = vec_partition(item, &code->needs, item->pc < use->pc);

	insn[0].src = WIDE_MAP_VALUE;
	insn[0].imm = (s32)l->map;
	insn[1].imm = (s32)(table->copy + use->into);
	if (need < code->needs.count && code->needs.at[need].pc == use->pc)
		code->needs.at[need].is_lifted = true;
}

static void copy_tables(struct lowering *l)
{
	const struct loader *loader = l->loader;
	const u32 start = l->function->start, end = start + l->function->count;
	const u32 first = vec_partition(use, &loader->table_uses, use->pc < start);
	const u32 last = vec_partition(use, &loader->table_uses, use->pc < end);

	/* A computed goto has its tables in data, or takes single labels. */
	l->shares_numbers = false;
	for (u32 i = first; i < last; i++) {
		const struct table_use *use = &loader->table_uses.at[i];

		l->shares_numbers |= use->size == sizeof(u64) ||
				     loader->sections.at[use->section].role == ROLE_DATA;
	}
	for (u32 i = first; i < last; i++) {
		const struct table *table = table_of(l, &loader->table_uses.at[i]);

		if (table)
			aim_at_copy(l, &loader->table_uses.at[i], table);
	}
}

/* The labels of the table whose address is loaded at @insn, or else all. */
static struct span labels_at(const struct lowering *l, const struct insn *insn)
{
	const u32 through = vec_partition(table, &l->tables, table->copy <= (u32)insn[1].imm);

	if (l->shares_numbers || insn->src != WIDE_MAP_VALUE || (u32)insn->imm != l->map ||
	    !through)
		return l->all;
	return l->tables.at[through - 1].labels;
}

/* The labels that the gotox at @pc may lead to, to judge by the straight code before it. */
static struct span likely_labels(const struct lowering *l, const struct rewrite *rewrite, u32 pc)
{
	const struct insn *insns = rewrite->code->insns.at;
	u32 wanted = BIT(insns[pc].dst);

	while (pc > l->function->start && !bitset_has(rewrite->jump_targets, pc) &&
	       !insn_is_jump_class(insns[pc - 1])) {
		const struct insn insn = insns[--pc];
		const enum insn_class class = insn_class(insn);

		if (!insn.code || class == CLASS_ST || class == CLASS_STX ||
		    !(wanted & BIT(insn.dst)))
			continue;
		if (insn.code == CODE_WIDE)
			return labels_at(l, &insns[pc]);
		if (class == CLASS_LDX || insn_op(insn) == ALU_MOV)
			wanted &= ~BIT(insn.dst);
		if (class == CLASS_LDX || insn_uses_src(insn))
			wanted |= BIT(insn.src);
	}
	return l->all;
}

static struct insn compare(enum jmp_op op, u8 reg, u32 label, u32 distance)
{
	return (struct insn){ CLASS_JMP | op, reg, 0, (s16)distance, (s32)(FIRST_LABEL + label) };
}

/* @runs lists the first of each run of labels that lead to one place. */
static void add_tree(const struct lowering *l, struct rewrite *rewrite, u8 reg, const u32 *runs,
		     u32 count)
{
	const u32 half = count / 2;

	if (!half) {
		rewrite_goto(rewrite, l->labels.at[runs[0]]);
		return;
	}
	rewrite_add(rewrite, compare(JMP_JGE, reg, runs[half], 2 * half - 1));
	add_tree(l, rewrite, reg, runs, half);
	add_tree(l, rewrite, reg, runs + half, count - half);
}

static void add_search(const struct lowering *l, struct rewrite *rewrite, u32 pc)
{
	const struct span span = likely_labels(l, rewrite, pc);
	const u8 reg = rewrite->code->insns.at[pc].dst;
	VEC(u32) runs = { 0 };

	vec_push(l->loader->scratch, &runs, span.first);
	for (u32 label = span.first + 1; label < span.end; label++)
		if (l->labels.at[label] != l->labels.at[label - 1])
			vec_push(l->loader->scratch, &runs, label);
	rewrite->pc = pc;
	rewrite->insns.at[rewrite->new_pcs[pc]].imm =
		(s32)(rewrite->insns.count - rewrite->new_pcs[pc] - 1);
	rewrite_add(rewrite, compare(JMP_JLT, reg, span.first, 1));
	rewrite_add(rewrite, compare(JMP_JLT, reg, span.end, 1));
	rewrite_add(rewrite, MISSED_LABEL);
	add_tree(l, rewrite, reg, runs.at, runs.count);
}

static bool is_gotox(const struct insn *insn)
{
	return insn->code == CODE_GOTOX && !insn_malformed(insn, 1);
}

static bool has_gotox(const struct code *code, const struct function *function)
{
	for_each_pc(pc, code, function) if (is_gotox(&code->insns.at[pc])) return true;
	return false;
}

/* The searches go after the function, so that none of its own jumps gets longer. */
static void lower_function(struct rewrite *rewrite, const struct function *function, void *context)
{
	const struct code *code = rewrite->code;
	struct lowering *l = context;

	l->function = function;
	l->tables.count = 0;
	l->all = (struct span){ l->labels.count, l->labels.count };
	if (has_gotox(code, function))
		copy_tables(l);
	for (u32 label = l->all.first; label < l->all.end; label++)
		bitset_add(rewrite->jump_targets, l->labels.at[label]);
	for_each_pc(pc, code, function)
	{
		rewrite_at(rewrite, pc);
		if (l->tables.count && is_gotox(&code->insns.at[pc]))
			rewrite_add(rewrite, (struct insn){ .code = CLASS_JMP32 | JMP_JA });
		else
			rewrite_keep(rewrite, code->insns.at[pc]);
	}
	for_each_pc(pc, code, function) if (l->tables.count && is_gotox(&code->insns.at[pc]))
		add_search(l, rewrite, pc);
}

static int by_pc(const void *a, const void *b)
{
	return ORDER(((const struct table_use *)a)->pc, ((const struct table_use *)b)->pc);
}

void load_jump_tables(struct loader *loader)
{
	struct lowering l = { .loader = loader, .map = loader->object->maps.count };

	if (!loader->table_uses.count)
		return;
	vec_sort(&loader->table_uses, by_pc);
	l.numbers = arena_new(loader->arena, u32, loader->object->code->insns.count);
	vec_for_each(function, &loader->object->code->functions)
		function->had_jump_table = has_gotox(loader->object->code, function);
	rewrite_code(loader, lower_function, &l);
	if (l.entries.count)
		section_map_add(loader, JUMP_TABLE_SECTION, (u8 *)l.entries.at,
				l.entries.count * (u32)sizeof(u64), true);
}

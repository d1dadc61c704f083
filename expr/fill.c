/* From libpcap's code for an outline to a program that searches the sets. */
#include <stdlib.h>
#include <string.h>

#include "expr/lists.h"
#include "base/error.h"

static size_t set_size(const struct list *list)
{
	return sizeof(struct classic_set) + list->members.count * sizeof(*list->members.at);
}

/*
 * @test and the load before it are a marker's. A side's test always fails, so that the search
 * is reached. Returns false if they are not as libpcap is known to make them.
 */
static bool replace_marker(struct bpf_insn *test, const struct list *list, u32 role, u32 set)
{
	struct bpf_insn *load = test - 1;
	const bool is_indexed = BPF_MODE(load->code) == BPF_IND;

	if (role == ROLE_SEARCH) {
		if (load->code != (BPF_LD | BPF_LEN) || test->code != (BPF_JMP | BPF_JGE))
			return false;
		*load = (struct bpf_insn)BPF_STMT(CLASSIC_SEARCH, set);
		if (list->joins_next)
			*load = (struct bpf_insn)BPF_STMT(BPF_LD | BPF_IMM, 0);
		test->k = 1;
		return true;
	}
	if (BPF_CLASS(load->code) != BPF_LD || (!is_indexed && BPF_MODE(load->code) != BPF_ABS) ||
	    test->code != (BPF_JMP | BPF_JEQ))
		return false;
	/* An Ethernet address is compared from its last four bytes. */
	*load = (struct bpf_insn)BPF_JUMP(CLASSIC_LOCATE,
					  load->k - (list->field == FIELD_ETHER ? 2 : 0),
					  role + (list->joins_next ? IPV4_SIDE : 0), is_indexed);
	*test = (struct bpf_insn)BPF_STMT(BPF_JMP | BPF_JA, test->jf);
	return true;
}

static bool replace_markers(const struct outline *outline, struct bpf_insn *insns,
			    const struct bpf_program *other, const u32 *sets)
{
	for (u32 i = 1; i < other->bf_len; i++) {
		const u32 number = insns[i].k, list = number / ROLES;

		if (insns[i].code != other->bf_insns[i].code)
			return false;
		if (list < outline->lists.count &&
		    other->bf_insns[i].k == marker_value(list, number % ROLES, TEXT_REMARKED) &&
		    !replace_marker(&insns[i], &outline->lists.at[list], number % ROLES,
				    sets[list]))
			return false;
	}
	return true;
}

/*
 * Whether the optimiser tries the second sample member right after the first, on each field.
 * What comes before a list, "vlan" for one, can stop it. With no @sample the answer is yes.
 */
static bool is_gathered(const struct bpf_program *sample, u32 list)
{
	for (u32 i = 0; i < sample->bf_len; i++) {
		const struct bpf_insn *test = &sample->bf_insns[i];

		if (test->code == (BPF_JMP | BPF_JEQ) &&
		    test->k == marker_value(list, 0, TEXT_SAMPLE) &&
		    test[1 + test->jf].k != marker_value(list, 1, TEXT_SAMPLE))
			return false;
	}
	return true;
}

/* To Linux the highest offsets mean a socket's metadata, but here they are only past the end. */
static void lower_huge_offsets(struct bpf_insn *insns, u32 count)
{
	for (struct bpf_insn *insn = insns; insn < insns + count; insn++)
		if (BPF_CLASS(insn->code) == BPF_LD && BPF_MODE(insn->code) == BPF_ABS)
			insn->k = MIN(insn->k, KELP_MAX_PACKET);
}

static void write_set(const struct outline *outline, const struct bpf_program *sample, u32 index,
		      const u32 *sets, struct bpf_insn *insns)
{
	const struct list *list = &outline->lists.at[index];
	const struct classic_set set = {
		.count = list->members.count,
		.leading = is_gathered(sample, index) ? list->leading : 1,
		.ipv4_set = index && list[-1].joins_next ? sets[index - 1] : 0,
		.field = list->field,
		.sides = list->sides,
		.reads_whole_field = !outline->as_optimised,
	};

	memcpy(mempcpy(insns + sets[index], &set, sizeof(set)), list->members.at,
	       set_size(list) - sizeof(set));
}

int expr_fill_outline(const struct outline *outline, const struct bpf_program programs[TEXTS],
		      struct expr_code *code, struct kelp_error *error)
{
	const size_t code_size = programs->bf_len * sizeof(struct bpf_insn);
	struct bpf_insn *insns;
	u32 sets[MAX_LISTS] = { 0 };

	code->size = code_size;
	for (u32 i = 0; i < outline->lists.count; i++) {
		sets[i] = code->size / sizeof(*insns);
		code->size += set_size(&outline->lists.at[i]);
	}
	insns = malloc(code->size);
	if (!insns)
		return error_no_memory(error);
	memcpy(insns, programs->bf_insns, code_size);
	if (outline->lists.count &&
	    (programs[TEXT_MARKED].bf_len != programs[TEXT_REMARKED].bf_len ||
	     !replace_markers(outline, insns, &programs[TEXT_REMARKED], sets))) {
		free(insns);
		return error_unsupported(error, "libpcap's code for a list has an unknown form");
	}
	lower_huge_offsets(insns, programs->bf_len);
	for (u32 i = 0; i < outline->lists.count; i++)
		write_set(outline, &programs[TEXT_SAMPLE], i, sets, insns);
	code->bytes = insns;
	return 0;
}

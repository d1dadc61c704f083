/*
 * The custom mutator, which afl-fuzz loads for the targets whose inputs are rows
 * of records: genes, or instructions. It moves whole records, so that the rest
 * keep their meaning, and takes new instructions from the instruction table.
 */
#include <stdlib.h>
#include <string.h>

#include "bytecode/insn.h"
#include "fuzz/choices.h"
#include "fuzz/generator/generate.h"

enum { MOST_RECORDS = 96, MOST_BYTES = MOST_RECORDS * GENE_SIZE };

struct mutator {
	struct random random;
	bool has_instructions;
	u32 record_size, count; /* the first record is a header */
	u8 bytes[MOST_BYTES];
};

void *afl_custom_init(void *afl, unsigned seed);
size_t afl_custom_fuzz(void *data, const u8 *input, size_t size, u8 **output, const u8 *other,
		       size_t other_size, size_t max_size);
void afl_custom_deinit(void *data);

static u32 below(struct mutator *m, u32 bound)
{
	return random_below(&m->random, bound);
}

static u8 *record(struct mutator *m, u32 index)
{
	return m->bytes + index * m->record_size;
}

static u64 any_number(struct mutator *m)
{
	struct choices choices = { .filler = { random_u64(&m->random) } };

	return choose_number(&choices);
}

/* Changes one field, until the table has the result. */
static void change_instruction(struct mutator *m, u8 *bytes, bool from_nothing)
{
	struct insn pair[2] = { 0 };

	for (int tries = 0; tries < 100; tries++) {
		memcpy(pair, bytes, sizeof(*pair));
		if (from_nothing)
			*pair = (struct insn){ .code = below(m, 256), .dst = below(m, 4) };
		switch (below(m, 5)) {
		case 0:
			pair->code = below(m, 256);
			break;
		case 1:
			pair->dst = below(m, REG_COUNT);
			break;
		case 2:
			pair->src = below(m, REG_COUNT);
			break;
		case 3:
			pair->off = (s16)any_number(m);
			break;
		default:
			pair->imm = (s32)any_number(m);
		}
		if (!insn_malformed(pair, ARRAY_SIZE(pair)))
			break;
	}
	memcpy(bytes, pair, sizeof(*pair));
}

static void change_gene(struct mutator *m, u8 *gene)
{
	const u32 at = below(m, GENE_SIZE);

	switch (below(m, 6)) {
	case 0:
		gene[GENE_FLAW] =
			gene[GENE_FLAW] >= FIRST_DARE ? 0 : FIRST_DARE + below(m, 256 - FIRST_DARE);
		break;
	case 1:
		random_fill(&m->random, gene + at, GENE_SIZE - at);
		break;
	case 2:
		gene[at] += below(m, 2) ? 1 : -1;
		break;
	default:
		gene[at] = below(m, 256);
	}
}

/* Makes room for up to @count records at @index, and returns how many. */
static u32 open_gap(struct mutator *m, u32 index, u32 count)
{
	count = MIN(count, MOST_RECORDS - m->count);
	memmove(record(m, index + count), record(m, index), (m->count - index) * m->record_size);
	m->count += count;
	return count;
}

static void insert_new(struct mutator *m, u32 index)
{
	if (!open_gap(m, index, 1))
		return;
	random_fill(&m->random, record(m, index), m->record_size);
	if (m->has_instructions)
		change_instruction(m, record(m, index), true);
}

static void insert_from(struct mutator *m, u32 index, const u8 *donor, size_t size)
{
	const u32 available = size / m->record_size, first = below(m, available + 1);
	const u32 wanted = 1 + below(m, 8),
		  count = open_gap(m, index, MIN(wanted, available - first));

	if (count)
		memcpy(record(m, index), donor + first * m->record_size, count * m->record_size);
}

static void remove_some(struct mutator *m, u32 index)
{
	const u32 wanted = 1 + below(m, 1 + m->count / 4), count = MIN(wanted, m->count - index);

	m->count -= count;
	memmove(record(m, index), record(m, index + count), (m->count - index) * m->record_size);
}

static void mutate(struct mutator *m, const u8 *input, size_t size, const u8 *other,
		   size_t other_size)
{
	const u32 gap = 1 + below(m, m->count), index = below(m, m->count);

	switch (below(m, 12)) {
	case 0:
	case 1:
		insert_new(m, gap);
		break;
	case 2:
		insert_from(m, gap, other, other_size);
		break;
	case 3:
		insert_from(m, gap, input, size);
		break;
	case 4:
	case 5:
		remove_some(m, gap);
		break;
	case 6:
		record(m, 0)[below(m, m->record_size)] = below(m, 256);
		break;
	default:
		if (m->has_instructions)
			change_instruction(m, record(m, index), false);
		else
			change_gene(m, record(m, index));
	}
}

/* A near miss: the one thing that may be wrong with the program is in one gene. */
static void leave_one_flaw(struct mutator *m)
{
	const u32 chosen = below(m, m->count);

	for (u32 i = 1; i < m->count; i++)
		if (i == chosen)
			record(m, i)[GENE_FLAW] = FIRST_DARE + below(m, 256 - FIRST_DARE);
		else if (record(m, i)[GENE_FLAW] >= FIRST_DARE)
			record(m, i)[GENE_FLAW] = 0;
}

/* Coverage says nothing of values, so what the corpus leads to is not all that is worth trying. */
static void start_afresh(struct mutator *m)
{
	m->count = 2 + below(m, 10);
	random_fill(&m->random, m->bytes, m->count * GENE_SIZE);
}

void *afl_custom_init(void *afl UNUSED, unsigned seed)
{
	const char *target = getenv("KELP_FUZZ_TARGET");
	struct mutator *m = calloc(1, sizeof(*m));

	if (!m)
		return NULL;
	m->random.state = seed;
	m->has_instructions = target && !strcmp(target, "instructions");
	m->record_size = m->has_instructions ? sizeof(struct insn) : GENE_SIZE;
	return m;
}

size_t afl_custom_fuzz(void *data, const u8 *input, size_t size, u8 **output, const u8 *other,
		       size_t other_size, size_t max_size)
{
	struct mutator *m = data;

	m->count = MAX(MIN(size / m->record_size, MOST_RECORDS), 1);
	memcpy(m->bytes, input, MIN(size, m->count * m->record_size));
	if (!m->has_instructions && !below(m, 3))
		start_afresh(m);
	else
		for (u32 changes = 1 << below(m, 5); changes; changes--)
			mutate(m, input, size, other, other_size);
	if (!m->has_instructions && below(m, 2))
		leave_one_flaw(m);
	*output = m->bytes;
	return MIN(m->count * m->record_size, max_size);
}

void afl_custom_deinit(void *data)
{
	free(data);
}

/* The targets whose inputs are programs, in each format. What loads goes to every oracle. */
#include <elf.h>
#include <errno.h>
#include <string.h>

#include "bytecode/inspect/listing.h"
#include "engine/prove.h"
#include "fuzz/generator/generate.h"
#include "fuzz/oracles/cost.h"
#include "fuzz/oracles/trial.h"
#include "fuzz/targets/targets.h"
#include "fuzz/text.h"

enum { FUEL = 600 };

static void try(enum source_format format, const u8 *bytes, size_t size,
		struct trial_settings settings)
{
	struct kelp_error error;

	trial_run(format, bytes, size, &settings, &error);
}

void fuzz_assembly(const u8 *bytes, size_t size)
{
	try(FORMAT_ASSEMBLY, bytes, size, trial_read(bytes, size));
}

void show_assembly(const u8 *bytes, size_t size, FILE *out)
{
	fwrite(bytes, 1, size, out);
}

void fuzz_program(const u8 *bytes, size_t size)
{
	struct text text;

	generate_program(bytes, size, text_open(&text));
	fflush(text.stream);
	fuzz_assembly((const u8 *)text.bytes, text.size);
	text_free(&text);
}

/* The first slot is no instruction: it gives the program's type and the seed. */
static struct trial_settings take_first_slot(const u8 **bytes, size_t *size)
{
	const size_t taken = MIN(*size, sizeof(struct insn));
	u8 slot[sizeof(struct insn)] = { 0 };

	memcpy(slot, *bytes, taken);
	*bytes += taken;
	*size -= taken;
	return (struct trial_settings){ slot[0] % (KELP_TYPE_CLASSIC + 1), FUEL,
					slot[1] % 2 ? slot[2] : -1, slot[3] };
}

void fuzz_instructions(const u8 *bytes, size_t size)
{
	const struct trial_settings settings = take_first_slot(&bytes, &size);

	try(FORMAT_INSTRUCTIONS, bytes, size, settings);
}

void show_instructions(const u8 *bytes, size_t size, FILE *out)
{
	const struct trial_settings settings = take_first_slot(&bytes, &size);

	trial_show(FORMAT_INSTRUCTIONS, bytes, size, &settings, out);
}

/* The padding of an ELF file's identification is free to hold the seed. */
static struct trial_settings elf_settings(const u8 *bytes, size_t size)
{
	enum { SEED_AT = 15 };

	return (struct trial_settings){ KELP_TYPE_AUTO, FUEL, -1,
					size > SEED_AT ? bytes[SEED_AT] : 0 };
}

/* Whatever follows the table of sections is the BTF of a kernel. With none, the object is. */
static struct object_source with_target(const u8 *bytes, size_t size)
{
	Elf64_Ehdr header = { 0 };
	u64 end;

	memcpy(&header, bytes, MIN(size, sizeof(header)));
	end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
	if (end >= size)
		end = 0;
	return (struct object_source){ FORMAT_ELF, "trial", bytes, size, bytes + end, size - end };
}

static void check_unresolved(const struct program *program)
{
	const struct verify_options options = { .budget = VERIFIER_BUDGET };
	struct facts facts;

	vec_for_each(unresolved, &program->unresolved)
		require(unresolved->pc < program->insns.count &&
				program->insns.at[unresolved->pc].code == (CLASS_JMP | JMP_CALL),
			"an unresolved relocation left instruction %u in place", unresolved->pc);
	require(verify_linked(program, &options, &facts, NULL) != -ENOMEM,
		"a refusal names no instruction");
	facts_release(&facts);
}

static void relocate(const u8 *bytes, size_t size)
{
	enum { MOST_VERIFIED = 4 };
	const struct object_source source = with_target(bytes, size);
	const u64 start = cost_clock();
	struct object object;
	const int err = object_load_source(&object, &source, NULL);

	cost_check_loading(start, size);
	for (u32 entry = 0, verified = 0;
	     !err && entry < object.entries.count && verified < MOST_VERIFIED; entry++) {
		const struct program *program;

		if (object_link_unchecked(&object, entry, &program, NULL) ||
		    !program->unresolved.count)
			continue;
		check_unresolved(program);
		verified++;
	}
	object_release(&object);
}

void fuzz_elf(const u8 *bytes, size_t size)
{
	relocate(bytes, size);
	try(FORMAT_ELF, bytes, size, elf_settings(bytes, size));
}

void show_elf(const u8 *bytes, size_t size, FILE *out)
{
	const struct trial_settings settings = elf_settings(bytes, size);

	trial_show(FORMAT_ELF, bytes, size, &settings, out);
}

/* The targets whose inputs are programs, in each format. What loads goes to every oracle. */
#include <string.h>

#include "bytecode/listing.h"
#include "fuzz/generator/generate.h"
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

void fuzz_elf(const u8 *bytes, size_t size)
{
	try(FORMAT_ELF, bytes, size, elf_settings(bytes, size));
}

void show_elf(const u8 *bytes, size_t size, FILE *out)
{
	const struct trial_settings settings = elf_settings(bytes, size);

	trial_show(FORMAT_ELF, bytes, size, &settings, out);
}

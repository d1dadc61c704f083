/* The readers of FORMAT_CLASSIC and FORMAT_COMPILED. */
#include <linux/bpf.h>

#include "bytecode/classic/classic.h"
#include "bytecode/compiled.h"
#include "bytecode/load/loader.h"

enum { MAX_CLASSIC_INSNS = 1 << 19 };

static struct section *add_section(struct loader *loader, const char *name, bool is_code,
				   const void *bytes, size_t size)
{
	struct section *section = section_add(loader, name, is_code);

	section->bytes = arena_copy(loader->arena, bytes, size);
	section->size = (u32)size;
	return section;
}

void read_classic(struct loader *loader, const u8 *bytes, size_t size)
{
	struct classic_program program = { .count = size / sizeof(struct sock_filter) };
	struct classic_frame frame = { .scratch = -CLASSIC_SCRATCH_BYTES };
	struct writer w = { .arena = loader->scratch };
	const struct insn *insns;
	const char *problem;
	u32 count;

	if (size % sizeof(struct sock_filter))
		load_fail(loader, "%zu bytes are not a whole number of classic instructions", size);
	if (program.count > MAX_CLASSIC_INSNS)
		load_limit(loader, "more than %d classic instructions", MAX_CLASSIC_INSNS);
	program.insns = arena_copy(loader->scratch, bytes, size);
	frame.on_return = writer_label(&w);
	/* With one way to reject, the JIT can merge checks of the length. */
	frame.on_zero = frame.on_abort = writer_label(&w);
	problem = classic_translate(&w, program, frame);
	if (problem)
		load_fail(loader, "%s", problem);
	writer_place(&w, frame.on_return);
	put_exit(&w);
	writer_place(&w, frame.on_abort);
	put_return(&w, 0);
	insns = writer_finish(&w, &count);
	add_section(loader, ".text", true, insns, count * sizeof(*insns));
}

/* Makes each wide load of @kind a relocation against @symbol. */
static void relocate(struct loader *loader, struct section *text, enum wide_kind kind,
		     struct symbol symbol)
{
	struct insn *insns = (struct insn *)text->bytes;

	for (u32 pc = 0; pc < text->size / sizeof(*insns); pc += insn_slots(insns[pc])) {
		if (insns[pc].code != CODE_WIDE || insns[pc].src != kind)
			continue;
		insns[pc].src = WIDE_NUMBER;
		vec_push(loader->arena, &text->relocations,
			 { .offset = pc * sizeof(*insns), .symbol = loader->symbols.count });
	}
	vec_push(loader->arena, &loader->symbols, symbol);
}

static void add_ring(struct loader *loader, struct section *text, u32 bytes)
{
	const struct map_def ring = { .name = "matches",
				      .kind = BPF_MAP_TYPE_RINGBUF,
				      .max_entries = bytes,
				      .lock_offset = -1 };

	relocate(loader, text, WIDE_MAP,
		 (struct symbol){ .name = ring.name,
				  .section = SECTION_DECLARED_MAP,
				  .offset = map_add(loader, ring) });
}

void read_compiled(struct loader *loader, const u8 *bytes, size_t size)
{
	struct compiled_header header = { 0 };
	struct section *text;
	u64 code_bytes;

	memcpy(&header, bytes, MIN(size, sizeof(header)));
	code_bytes = (u64)header.insn_count * sizeof(struct insn);
	if (size != compiled_size(&header))
		load_fail(loader, "this is not an expression that kelp " KELP_VERSION " compiled");
	text = add_section(loader, ".text", true, bytes + sizeof(header), code_bytes);
	if (header.ring_bytes)
		add_ring(loader, text, header.ring_bytes);
	if (!header.table_bytes)
		return;
	relocate(loader, text, WIDE_MAP_VALUE,
		 (struct symbol){
			 .name = "", .section = loader->sections.count, .is_temporary = true });
	add_section(loader, ".rodata", false, bytes + size - header.table_bytes,
		    header.table_bytes);
}

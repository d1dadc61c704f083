/* What BTF says about symbols and instructions: types, source lines and CO-RE relocations. */
#include "bytecode/load/loader.h"

#include <linux/bpf.h>
#include <string.h>

#include "bytecode/btf.h"

/* The start of .BTF.ext. Its parts are placed from the end of the header. */
struct ext_header {
	u16 magic;
	u8 version, flags;
	u32 size;
	struct ext_part {
		u32 offset, size;
	} functions, lines, relocations;
};

typedef void record_handler(struct loader *loader, struct section *section, u32 slot,
			    const u8 *record);

void load_types(struct loader *loader)
{
	const struct section *section = section_find(loader, ".BTF");
	const char *problem;
	struct btf *btf;

	if (!section || !section->size)
		return;
	btf = arena_new(loader->arena, struct btf, 1);
	problem = btf_parse(btf, loader->arena, section->bytes, section->size);
	if (problem)
		load_fail(loader, "damaged BTF: %s", problem);
	loader->object->btf = btf;
	vec_for_each(type, &btf->types) {
		struct symbol *symbol;

		if (type->kind != BTF_KIND_VAR && type->kind != BTF_KIND_FUNC)
			continue;
		symbol = symbol_named(loader, type->name);
		if (symbol)
			symbol->type = type->target;
		if (symbol && type->kind == BTF_KIND_FUNC)
			symbol->declaration = type - btf->types.at;
	}
}

static _Noreturn void fail_damaged(struct loader *loader)
{
	load_fail(loader, "damaged BTF: section .BTF.ext is cut off or inconsistent");
}

static const char *ext_string(struct loader *loader, u32 offset)
{
	const char *string = btf_string(loader->object->btf, offset);

	if (!string)
		fail_damaged(loader);
	return string;
}

bool section_add_line(struct loader *loader, struct section *section, u32 slot,
		      const struct btf *btf, const struct bpf_line_info *info)
{
	const struct source_line line = { .pc = slot,
					  .line = BPF_LINE_INFO_LINE_NUM(info->line_col),
					  .column = BPF_LINE_INFO_LINE_COL(info->line_col),
					  .file = btf_string(btf, info->file_name_off),
					  .text = btf_string(btf, info->line_off) };

	if (section->lines.count && vec_last(&section->lines).pc >= slot)
		return true;
	if (line.file && line.text)
		vec_push(loader->arena, &section->lines, line);
	return line.file && line.text;
}

static void add_line(struct loader *loader, struct section *section, u32 slot, const u8 *record)
{
	struct bpf_line_info info;

	memcpy(&info, record, sizeof(info));
	if (!section_add_line(loader, section, slot, loader->object->btf, &info))
		fail_damaged(loader);
}

static void relocate(struct loader *loader, struct section *section, u32 slot, const u8 *record)
{
	struct bpf_core_relo relocation;

	memcpy(&relocation, record, sizeof(relocation));
	if (!load_relocation(loader, section, slot, &relocation,
			     ext_string(loader, relocation.access_str_off)))
		fail_damaged(loader);
}

static u32 word_at(const u8 *bytes)
{
	u32 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* A part is a record size, then for each section its name, a count and that many records. */
static void read_part(struct loader *loader, const u8 *start, u64 available, struct ext_part part,
		      size_t least_record, record_handler *handle)
{
	const u8 *at, *end;
	u32 record_size;

	if (!part.size)
		return;
	if ((u64)part.offset + part.size > available || part.size < sizeof(u32))
		fail_damaged(loader);
	record_size = word_at(start + part.offset);
	at = start + part.offset + sizeof(u32);
	end = start + part.offset + part.size;
	for (u32 groups = 0; at < end; groups++) {
		struct section *section;
		u32 count;

		if (end - at < 8 || record_size < least_record || groups == MAX_SECTIONS)
			fail_damaged(loader);
		section = section_find(loader, ext_string(loader, word_at(at)));
		count = word_at(at + 4);
		at += 8;
		if ((u64)count * record_size > (u64)(end - at))
			fail_damaged(loader);
		for (; count--; at += record_size) {
			const u32 slot = word_at(at) / sizeof(struct insn);

			if (section && section->role == ROLE_CODE &&
			    slot < section->size / sizeof(struct insn))
				handle(loader, section, slot, at);
		}
	}
}

void load_btf_ext(struct loader *loader)
{
	const struct section *section = section_find(loader, ".BTF.ext");
	struct ext_header header = { 0 };
	const u8 *start;

	if (!section || !section->size || !loader->object->btf)
		return;
	memcpy(&header, section->bytes, MIN(sizeof(header), section->size));
	if (header.magic != BTF_MAGIC || header.size < offsetof(struct ext_header, relocations) ||
	    header.size > section->size)
		fail_damaged(loader);
	start = section->bytes + header.size;
	/* Assembly keeps its own lines, which are what its reader sees. */
	if (loader->object->format == FORMAT_ELF)
		read_part(loader, start, section->size - header.size, header.lines,
			  sizeof(struct bpf_line_info), add_line);
	if (header.size >= sizeof(header))
		read_part(loader, start, section->size - header.size, header.relocations,
			  sizeof(struct bpf_core_relo), relocate);
}

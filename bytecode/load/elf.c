/* An ELF object to sections, symbols and relocations. What is kept is copied out of the file. */
#include "bytecode/load/loader.h"

#include <libelf.h>
#include <string.h>

#include "bytecode/text.h"

struct elf_reader {
	struct loader *loader;
	Elf *elf;
	size_t size;
	size_t unread; /* sections may overlap, so this bounds what is taken from them */
};

struct string_table {
	const char *text;
	size_t size;
};

static void check_identity(struct loader *loader, const u8 *bytes, size_t size)
{
	Elf64_Ehdr header;

	if (memcmp(bytes, ELFMAG, MIN(size, SELFMAG)) != 0)
		load_fail(
			loader,
			"not an ELF object (assembly must be named .s, and bare instructions .bin)");
	if (size < sizeof(header))
		load_fail(loader, "the file is cut off inside its ELF header, after %zu bytes",
			  size);
	memcpy(&header, bytes, sizeof(header));
	if (bytes[EI_DATA] == ELFDATA2MSB && header.e_machine == __builtin_bswap16(EM_BPF))
		load_fail(loader, "a big-endian BPF object; compile it with -target bpfel");
	/* Early versions of LLVM left the machine unset. */
	if (bytes[EI_CLASS] != ELFCLASS64 || bytes[EI_DATA] != ELFDATA2LSB ||
	    (header.e_machine != EM_BPF && header.e_machine != EM_NONE))
		load_fail(loader, "an ELF file, but not for BPF; compile it with -target bpf");
	if (header.e_type != ET_REL)
		load_fail(loader, "not a relocatable object; compile it with -c");
	if (header.e_shoff > size || header.e_shnum * sizeof(Elf64_Shdr) > size - header.e_shoff)
		load_fail(
			loader,
			"the file is cut off: it ends at %zu bytes, before its table of sections does",
			size);
	if (!header.e_shnum || header.e_shnum > MAX_SECTIONS)
		load_limit(loader, "an object must have 1 to %d sections", MAX_SECTIONS - 1);
}

static _Noreturn void fail_damaged(const struct elf_reader *reader)
{
	load_fail(reader->loader, "damaged ELF object: %s", elf_errmsg(-1));
}

static const Elf64_Shdr *section_header(const struct elf_reader *reader, size_t index,
					Elf64_Shdr *copy)
{
	const void *header = elf64_getshdr(elf_getscn(reader->elf, index));

	if (!header)
		fail_damaged(reader);
	return memcpy(copy, header, sizeof(*copy));
}

/* An aligned copy of a section's contents, with a NUL after them. */
static void *copy_contents(struct elf_reader *reader, size_t index, size_t *size)
{
	Elf64_Shdr header;
	const Elf_Data *data;
	void *copy;

	section_header(reader, index, &header);
	if (header.sh_offset > reader->size || header.sh_size > reader->size - header.sh_offset)
		load_fail(reader->loader,
			  "the file is cut off: it ends at %zu bytes, before section %zu does",
			  reader->size, index);
	if (header.sh_size > reader->unread)
		load_fail(reader->loader, "damaged ELF object: its sections overlap");
	reader->unread -= header.sh_size;
	data = elf_rawdata(elf_getscn(reader->elf, index), NULL);
	if (!data)
		fail_damaged(reader);
	*size = data->d_buf ? data->d_size : 0;
	copy = arena_alloc(reader->loader->arena, *size + 1, 1);
	return *size ? memcpy(copy, data->d_buf, *size) : copy;
}

static struct string_table read_strings(struct elf_reader *reader, size_t index)
{
	size_t size;
	char *text = copy_contents(reader, index, &size);

	text_clean(text, size);
	return (struct string_table){ text, size };
}

static const char *string_at(const struct elf_reader *reader, struct string_table table, u32 offset)
{
	if (offset > table.size)
		load_fail(reader->loader, "damaged ELF object: a name is outside its table");
	if (strnlen(table.text + offset, MAX_NAME) == MAX_NAME)
		load_limit(reader->loader, "a name is longer than %d bytes", MAX_NAME - 1);
	return text_from(table.text, offset);
}

static bool is_for_loader(const char *name)
{
	return text_has_stem(name, ".BTF", ".") || !strcmp(name, JUMP_TABLE_SECTION) ||
	       !strcmp(name, COMMENT_SECTION);
}

static void read_section(struct elf_reader *reader, size_t index, struct string_table names)
{
	Elf64_Shdr header;
	const char *name =
		string_at(reader, names, section_header(reader, index, &header)->sh_name);
	struct section *section =
		section_add(reader->loader, name, header.sh_flags & SHF_EXECINSTR);
	size_t size = header.sh_size;

	if (section->role == ROLE_OTHER && !(header.sh_flags & SHF_ALLOC) && !is_for_loader(name))
		return;
	if (section->role == ROLE_OTHER)
		section->is_read_only = !(header.sh_flags & SHF_WRITE);
	if (header.sh_type != SHT_NOBITS || !may_hold_data(section))
		section->bytes = copy_contents(reader, index, &size);
	section->size = MIN(size, UINT32_MAX);
}

static void read_symbols(struct elf_reader *reader, size_t index, struct string_table names)
{
	struct loader *loader = reader->loader;
	size_t size;
	const Elf64_Sym *symbols = copy_contents(reader, index, &size);

	if (size / sizeof(*symbols) > MAX_SYMBOLS)
		load_limit(loader, "more than %d symbols", MAX_SYMBOLS);
	for (const Elf64_Sym *symbol = symbols; symbol < symbols + size / sizeof(*symbols);
	     symbol++) {
		const char *name = string_at(reader, names, symbol->st_name);
		const u32 type = ELF64_ST_TYPE(symbol->st_info);

		vec_push(loader->arena, &loader->symbols,
			 { .name = name,
			   .section = symbol->st_shndx < loader->sections.count ? symbol->st_shndx :
										  SECTION_UNDEFINED,
			   .offset = MIN(symbol->st_value, UINT32_MAX),
			   .size = MIN(symbol->st_size, UINT32_MAX),
			   .is_function = type == STT_FUNC,
			   .is_global = ELF64_ST_BIND(symbol->st_info) != STB_LOCAL,
			   .is_weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
			   .is_hidden = ELF64_ST_VISIBILITY(symbol->st_other) == STV_HIDDEN ||
					ELF64_ST_VISIBILITY(symbol->st_other) == STV_INTERNAL,
			   .is_temporary = type == STT_SECTION || text_starts_with(name, ".L") });
	}
}

/* The instruction says what a relocation means. Its type is ignored, being 0 in some objects. */
static void read_relocations(struct elf_reader *reader, size_t index, const Elf64_Shdr *header)
{
	struct loader *loader = reader->loader;
	const size_t entry_size =
		header->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
	struct section *target;
	const u8 *entries;
	size_t size;

	if (header->sh_info >= loader->sections.count)
		load_fail(loader, "damaged ELF object: it has relocations for a missing section");
	target = &loader->sections.at[header->sh_info];
	if (target->role == ROLE_OTHER && (!target->size || !may_hold_data(target)))
		return;
	entries = copy_contents(reader, index, &size);
	for (size_t at = 0; at + entry_size <= size; at += entry_size) {
		Elf64_Rela entry = { 0 };

		memcpy(&entry, entries + at, entry_size);
		if (ELF64_R_SYM(entry.r_info) >= loader->symbols.count ||
		    entry.r_offset >= target->size || entry.r_addend != (s32)entry.r_addend)
			load_fail(loader, "section %s has a bad relocation", target->name);
		vec_push(loader->arena, &target->relocations,
			 { entry.r_offset, ELF64_R_SYM(entry.r_info), (s32)entry.r_addend });
	}
}

static int read_all(void *arg)
{
	struct elf_reader *reader = arg;
	struct string_table names;
	size_t count, names_index;
	Elf64_Shdr header;

	if (!reader->elf || elf_getshdrnum(reader->elf, &count) ||
	    elf_getshdrstrndx(reader->elf, &names_index))
		fail_damaged(reader);
	names = read_strings(reader, names_index);
	for (size_t i = 1; i < count; i++)
		read_section(reader, i, names);
	for (size_t i = 1; i < count && !reader->loader->symbols.count; i++)
		if (section_header(reader, i, &header)->sh_type == SHT_SYMTAB)
			read_symbols(reader, i,
				     header.sh_link == names_index ?
					     names :
					     read_strings(reader, header.sh_link));
	for (size_t i = 1; i < count; i++) {
		section_header(reader, i, &header);
		if (header.sh_type == SHT_REL || header.sh_type == SHT_RELA)
			read_relocations(reader, i, &header);
	}
	mend_old_gas(reader->loader);
	return 0;
}

void read_elf(struct loader *loader, const u8 *bytes, size_t size)
{
	struct elf_reader reader = { .loader = loader, .size = size, .unread = size };
	int err;

	check_identity(loader, bytes, size);
	loader->is_compiled = true;
	elf_version(EV_CURRENT);
	/* libelf writes to an image only to convert its byte order or to update it. */
	reader.elf = elf_memory((char *)bytes, size);
	err = arena_try(loader->arena, read_all, &reader, loader->error);
	elf_end(reader.elf);
	if (err)
		arena_fail(loader->arena, err);
}

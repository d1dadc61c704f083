/* The target's types, and which of them one of the object's may stand for. */
#include "bytecode/core/core.h"

#include <gelf.h>
#include <string.h>

#include "bytecode/core/linux_types.h"

/* The contents of a section, or NULL if they are not in the file. */
static const u8 *section_contents(Elf_Scn *section, const u8 *file, size_t size, GElf_Shdr *header)
{
	if (!gelf_getshdr(section, header) || header->sh_offset > size ||
	    header->sh_size > size - header->sh_offset)
		return NULL;
	return file + header->sh_offset;
}

/* Names are read in place, because libelf would unpack a compressed table of any size. */
static const u8 *find_btf_section(Elf *elf, const u8 *file, size_t *size)
{
	static const char wanted[] = ".BTF";
	GElf_Shdr table, header;
	const u8 *names;
	size_t index;

	if (elf_getshdrstrndx(elf, &index))
		return NULL;
	names = section_contents(elf_getscn(elf, index), file, *size, &table);
	for (Elf_Scn *section = NULL; names && (section = elf_nextscn(elf, section));) {
		const u8 *contents = section_contents(section, file, *size, &header);

		if (contents && header.sh_name + sizeof(wanted) <= table.sh_size &&
		    !memcmp(names + header.sh_name, wanted, sizeof(wanted))) {
			*size = header.sh_size;
			return contents;
		}
	}
	return NULL;
}

static void read_file(struct loader *loader, struct btf *btf, const u8 *bytes, size_t size)
{
	const char *problem;

	if (size >= SELFMAG && !memcmp(bytes, ELFMAG, SELFMAG)) {
		Elf *elf;

		elf_version(EV_CURRENT);
		elf = elf_memory((char *)bytes, size);
		bytes = find_btf_section(elf, bytes, &size);
		elf_end(elf);
		if (!bytes)
			load_fail(loader,
				  "the ELF file given with --btf has no whole .BTF section");
	}
	problem = btf_parse(btf, loader->scratch, bytes, size);
	if (problem)
		load_fail(loader, "the file given with --btf is not sound BTF: %s", problem);
}

static u32 *bucket_of(const struct type_source *source, const char *name)
{
	u32 hash = 0;

	for (size_t at = core_name_length(name); at--;)
		hash = hash * 31 + (u8)name[at];
	return &source->first[hash & source->mask];
}

static void index_source(struct type_source *source, struct arena *arena)
{
	const u32 count = source->btf.types.count;

	source->mask = BIT(log2_up(count / 4)) - 1;
	source->first = arena_new(arena, u32, source->mask + 1);
	source->next = arena_new(arena, u32, count);
	for (u32 id = count; id--;) {
		const struct type *type = &source->btf.types.at[id];
		u32 *bucket;

		/* Most of a kernel's names are those of functions, of which nothing is asked. */
		if (type->kind == BTF_KIND_FUNC || !*type->name)
			continue;
		bucket = bucket_of(source, type->name);
		source->next[id] = *bucket;
		*bucket = id;
	}
}

static struct core *core_of(struct loader *loader)
{
	enum { FIRST_WORK = 1 << 23 };

	if (!loader->core) {
		loader->core = arena_new(loader->scratch, struct core, 1);
		loader->core->loader = loader;
		loader->core->local = loader->object->btf;
		loader->core->work_left = FIRST_WORK;
	}
	return loader->core;
}

void load_target(struct loader *loader, const u8 *bytes, size_t size)
{
	if (size > MAX_SOURCE_BYTES)
		load_limit(loader, "the file given with --btf is larger than %d MiB",
			   MAX_SOURCE_BYTES >> 20);
	if (size)
		read_file(loader, &core_of(loader)->file.btf, bytes, size);
}

struct core *core_open(struct loader *loader)
{
	struct core *core = core_of(loader);

	if (!core->candidates) {
		core->candidates =
			arena_new(loader->scratch, struct candidates, core->local->types.count);
		linux_types_read(&core->built_in.btf, loader->scratch);
		index_source(&core->built_in, loader->scratch);
		index_source(&core->file, loader->scratch);
	}
	return core;
}

/* The first type after @id, or of all for 0, that has the kind and name of @like; else 0. */
static u32 next_namesake(struct core *core, const struct type_source *source,
			 const struct type *like, u32 id)
{
	for (id = id ? source->next[id] : *bucket_of(source, like->name); id; id = source->next[id])
		if (core_names_agree(core, like->name, source->btf.types.at[id].name) &&
		    source->btf.types.at[id].kind == like->kind)
			break;
	return id;
}

/*
 * The file may add names to a built-in type, such as a newer enumerator. With another size it is
 * another layout, and not the one that kelp's contexts and helpers have.
 */
struct candidates *core_candidates(struct core *core, u32 id)
{
	const struct type_source *const sources[] = { &core->built_in, &core->file };
	const struct type *local = &core->local->types.at[id];
	struct candidates *candidates = &core->candidates[id];
	u32 built_in_size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sources) && !candidates->is_known; i++) {
		for (u32 at = 0; (at = next_namesake(core, sources[i], local, at));) {
			const u32 size = sources[i]->btf.types.at[at].size;

			if (sources[i] == &core->built_in)
				built_in_size = size;
			if (!built_in_size || size == built_in_size)
				vec_push(core->loader->scratch, &candidates->list,
					 { &sources[i]->btf, at });
		}
	}
	candidates->is_known = true;
	return candidates;
}

u32 core_target_id(struct core *core, struct candidate candidate)
{
	const struct type *type = &candidate.btf->types.at[candidate.id];

	if (candidate.btf == &core->file.btf)
		return candidate.id;
	return next_namesake(core, &core->file, type, 0) ?:
		       core->file.btf.types.count + next_namesake(core, &core->built_in, type, 0);
}

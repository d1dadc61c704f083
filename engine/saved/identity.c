/*
 * Whether saved state is this program's. These digests only give a clear
 * refusal early: a file that forges them meets every other check all the same.
 */
#include "base/siphash.h"
#include "bytecode/abi/externs.h"
#include "engine/saved/saved.h"

#define refuse_foreign(in, ...) \
	words_fail(in, error_set((in)->error, KELP_ERROR_INPUT, -ESTALE, __VA_ARGS__))

static u64 digest_word(u64 digest, u64 word)
{
	return siphash_words(digest, 0, &word, 1);
}

/* NULL stands for zeros. */
static u64 digest_bytes(u64 digest, const void *bytes, size_t size)
{
	enum { PIECE = 512 };

	for (size_t at = 0; at < size; at += PIECE) {
		const size_t some = MIN(size - at, PIECE);
		u64 piece[PIECE / sizeof(u64)] = { 0 };

		if (bytes)
			memcpy(piece, (const u8 *)bytes + at, some);
		digest = siphash_words(digest, some, piece, ALIGN_UP(some, 8) / sizeof(u64));
	}
	return digest;
}

static u64 digest_refs(u64 digest, const ref_layout *refs)
{
	vec_for_each(run, refs)
		digest = digest_word(digest_word(digest, pair_of(run->offset, run->count)),
				     run->class_id);
	return digest;
}

/* A call goes by its name, since the numbers of kfuncs may change from one kelp to the next. */
static u64 digest_program(u64 digest, const struct program *program)
{
	vec_for_each(insn, &program->insns) {
		const struct helper *helper = helper_called_by(*insn);
		u64 word;

		memcpy(&word, insn, sizeof(word));
		digest = helper ? digest_bytes(digest, helper->name, strlen(helper->name)) :
				  digest_word(digest, word);
	}
	return digest_word(digest, pair_of(program->type, program->is_flow));
}

static u64 digest_code(const struct engine *engine)
{
	u64 digest = digest_program(0, engine->program);

	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		if (!engine->siblings[i].failure)
			digest = digest_program(digest, engine->siblings[i].unit.facts.program);
	vec_for_each(class, &engine->object.classes)
		digest = digest_refs(digest_word(digest, class->size), &class->refs);
	return digest_word(digest, engine->object.maps.count);
}

static u64 digest_shape(const struct map_def *def)
{
	const u64 shape[] = {
		pair_of(def->kind, def->flags),
		pair_of(def->key_size, def->value_size),
		pair_of((u32)def->lock_offset, def->has_timer ? def->timer_offset + 1 : 0),
		def->extra,
		def->inner ? digest_shape(def->inner) : 0,
	};

	return digest_refs(siphash_words(0, 0, shape, ARRAY_SIZE(shape)), &def->refs);
}

u64 digest_definitions(const struct engine *engine)
{
	u64 digest = digest_code(engine);

	vec_for_each(def, &engine->object.maps)
		digest = digest_word(digest, digest_shape(def));
	return digest;
}

static u64 digest_constants(const struct map_def *def)
{
	return def->is_constant ? digest_bytes(0, def->initial, def->value_size) : 0;
}

void save_identity(struct saving *saving)
{
	const struct instance *instance = saving->instance;
	struct word_writer *out = &saving->out;

	put_word(out, digest_code(saving->engine));
	vec_for_each(def, &instance->object->maps) {
		put_word(out, digest_shape(def));
		put_word(out, def->max_entries);
		put_word(out, digest_constants(def));
	}
	put_word(out, run_cpus(instance));
	put_word(out, saving->scope);
}

static void check_map(struct word_reader *in, const struct map_def *def)
{
	const u64 shape = take_word(in), entries = take_word(in), constants = take_word(in);

	if (shape != digest_shape(def))
		refuse_foreign(in, "the state was saved with another definition of '%s'",
			       def->name);
	if (entries != def->max_entries)
		refuse_foreign(in, "the state was saved with %llu entries in map '%s', not %u",
			       (unsigned long long)entries, def->name, def->max_entries);
	if (constants != digest_constants(def))
		refuse_foreign(in, "the state was saved with other constants in '%s'", def->name);
}

void check_identity(struct restoring *restoring)
{
	const struct instance *instance = restoring->instance;
	struct word_reader *in = &restoring->in;
	u64 cpus;

	if (take_word(in) != digest_code(restoring->engine))
		refuse_foreign(in, "the state was saved by other code than program '%s' of %s",
			       restoring->engine->program->name, instance->object->name);
	vec_for_each(def, &instance->object->maps)
		check_map(in, def);
	cpus = take_word(in);
	if (cpus != run_cpus(instance))
		refuse_foreign(in, "the state was saved for %llu CPUs, not %u",
			       (unsigned long long)cpus, run_cpus(instance));
	if (take_word(in) != restoring->scope)
		refuse_foreign(in, "the state was saved by handles that shared other maps");
}

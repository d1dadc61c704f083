#include "verifier/linux/prototype.h"

#include "bytecode/abi/context.h"
#include "bytecode/btf.h"
#include "bytecode/text.h"

static bool is_number(const struct type *type)
{
	return type->kind == BTF_KIND_INT || type->kind == BTF_KIND_ENUM;
}

static const struct type *signature_of(const struct btf *btf, const struct function *function)
{
	return btf_resolve(btf, btf->types.at[function->declaration].target);
}

bool returns_number(const struct object *object, const struct function *function)
{
	return function->declaration &&
	       is_number(btf_resolve(object->btf, signature_of(object->btf, function)->target));
}

/* The last tag such as libbpf's __arg_ctx, or "". */
static const char *tag_of(const struct btf *btf, const struct function *function, u32 index)
{
	const char *name = "";

	vec_for_each(tag, &btf->types)
		if (tag->kind == BTF_KIND_DECL_TAG && tag->target == function->declaration &&
		    tag->part == (s32)index && text_starts_with(tag->name, "arg:"))
			name = tag->name + strlen("arg:");
	return name;
}

/* Linux also takes its own structure behind the context. */
static bool names_context(const struct program *program, const char *name)
{
	return !strcmp(name, program_type(program->type)->context_name) ||
	       !strcmp(name, program->type == KELP_TYPE_XDP ? "xdp_buff" : "sk_buff");
}

static const char *read_parameter(const struct program *program, const struct type *type,
				  const char *tag, struct parameter *parameter)
{
	const struct type *pointee;

	if (is_number(type))
		return NULL;
	if (type->kind != BTF_KIND_PTR)
		return "takes an argument that is neither an integer nor a pointer";
	pointee = btf_resolve(program->object->btf, type->target);
	if (!strcmp(tag, "ctx") || names_context(program, pointee->name))
		parameter->kind = PARAMETER_CONTEXT;
	else if ((*tag && strcmp(tag, "nonnull") != 0) || !strcmp(pointee->name, "bpf_dynptr"))
		parameter->kind = PARAMETER_OTHER;
	else if (!pointee->size && !btf_is_composite(pointee) && pointee->kind != BTF_KIND_ARRAY)
		return "takes a pointer to something of no known size";
	else
		*parameter = (struct parameter){ PARAMETER_MEMORY, pointee->size, !*tag };
	return NULL;
}

struct prototype *read_prototype(struct review *review, const struct function *function)
{
	const struct btf *btf = review->program->object->btf;
	const struct type *signature = signature_of(btf, function);
	struct prototype *prototype = arena_new(&review->arena, struct prototype, 1);

	if (signature->kind != BTF_KIND_FUNC_PROTO || signature->count > ARG_COUNT)
		prototype->fault = "has no prototype with at most five arguments";
	else if (!returns_number(review->program->object, function))
		prototype->fault = "returns no integer";
	for (u32 i = 0; !prototype->fault && i < signature->count; i++)
		prototype->fault = read_parameter(
			review->program, btf_resolve(btf, signature->members[i].type),
			tag_of(btf, function, i), &prototype->parameters[prototype->count++]);
	return prototype;
}

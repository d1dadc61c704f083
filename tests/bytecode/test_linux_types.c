/* The built-in definitions against Linux's headers and the running kernel's BTF. */
#include "bytecode/core/linux_types.h"
#include "tests/support/command.h"
#include "tests/support/load.h"
#include "tests/support/test.h"

#define KERNEL "/sys/kernel/btf/vmlinux"

struct survey {
	struct arena arena;
	struct btf ours, kernel;
	const struct btf *theirs;
	const char *root;
	u32 types, members; /* that both have */
};

/* The member or enumerator called @name, with its offset from the start of @type. */
static struct type_member member_named(const struct btf *btf, const struct type *type,
				       const char *name)
{
	for (u32 i = 0; type->members && i < type->count; i++) {
		struct type_member member = type->members[i];

		if (!strcmp(member.name, name))
			return member;
		if (*member.name)
			continue;
		member = member_named(btf, btf_resolve(btf, member.type), name);
		member.value += type->members[i].value;
		if (member.name)
			return member;
	}
	return (struct type_member){ 0 };
}

/* The ends of enums move, and reserved bits are given uses. */
static bool varies_by_version(const char *name)
{
	return strstr(name, "MAX") || strstr(name, "_MASK") || !strcmp(name, "res1");
}

static void compare_members(struct survey *survey, const struct type *ours, u64 start,
			    const struct type *theirs)
{
	for (u32 i = 0; ours->members && i < ours->count; i++) {
		const struct type_member *own = &ours->members[i];
		const struct type_member other = member_named(survey->theirs, theirs, own->name);
		const struct type *type = btf_resolve(&survey->ours, own->type);
		const struct type *other_type = btf_resolve(survey->theirs, other.type);

		if (!*own->name)
			compare_members(survey, type, start + own->value, theirs);
		if (!*own->name || !other.name || varies_by_version(own->name))
			continue;
		if ((u32)(start + own->value) != (u32)other.value || own->bits != other.bits ||
		    type->kind != other_type->kind || type->size != other_type->size ||
		    btf_is_signed(type) != btf_is_signed(other_type))
			fail_msg("%s of %s differs", own->name, survey->root);
		survey->members++;
		compare_members(survey, type, 0, other_type);
	}
}

static bool is_definition(const struct type *type)
{
	return *type->name && type->size && type->kind != BTF_KIND_INT;
}

static void compare_with(struct survey *survey, const struct btf *btf)
{
	survey->theirs = btf;
	survey->types = survey->members = 0;
	vec_for_each(ours, &survey->ours.types) {
		/* The rest have a layout of kelp's own. */
		if (!strcmp(ours->name, "sock_common"))
			break;
		if (!is_definition(ours))
			continue;
		vec_for_each(theirs, &btf->types) {
			if (theirs->kind != ours->kind || !theirs->size ||
			    strcmp(theirs->name, ours->name) != 0)
				continue;
			if (theirs->size != ours->size)
				fail_msg("%s has %u bytes, not %u", ours->name, theirs->size,
					 ours->size);
			survey->root = ours->name;
			survey->types++;
			compare_members(survey, ours, 0, theirs);
		}
	}
}

/* An object with a pointer to each of our types, as the headers define it if they do. */
static void compile_headers(const struct btf *ours, struct object *object)
{
	static const char *const headers[] = { "bpf",	 "if_ether", "ip",     "ipv6",	   "in",
					       "icmpv6", "igmp",     "seg6",   "mpls",	   "tcp",
					       "udp",	 "dccp",     "erspan", "netfilter" };
	FILE *source = fopen(scratch_path("headers.c"), "w");
	struct outcome outcome;

	assert_non_null(source);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		fprintf(source, "#include <linux/%s.h>\n", headers[i]);
	vec_for_each(type, &ours->types)
		if (is_definition(type) && type->kind != BTF_KIND_TYPEDEF)
			fprintf(source, "%s %s *to_%s;\n", btf_keyword(type), type->name,
				type->name);
	fputs("int f(void) { return 0; }\n", source);
	fclose(source);
	outcome = run_shell(CLANG_COMMAND " -target bpf -O2 -g -w -c headers.c "
					  "-idirafter /usr/include/$(cc -dumpmachine)");
	assert_string_equal(outcome.err, "");
	load_path(object, FORMAT_ELF, scratch_path("headers.o"));
}

static void definitions_are_those_of_the_headers(void **state)
{
	struct survey *survey = *state;
	struct object object;

	compile_headers(&survey->ours, &object);
	compare_with(survey, object.btf);
	assert_in_range(survey->types, 55, UINT32_MAX);
	assert_in_range(survey->members, 700, UINT32_MAX);
	object_release(&object);
}

static int read_kernel(void *arg)
{
	struct survey *survey = arg;
	size_t size;
	char *bytes = read_whole_file(KERNEL, &size);

	assert_null(btf_parse(&survey->kernel, &survey->arena, (const u8 *)bytes, size));
	free(bytes);
	return 0;
}

static void definitions_are_those_of_the_kernel(void **state)
{
	struct survey *survey = *state;

	require_path(KERNEL);
	assert_int_equal(arena_try(&survey->arena, read_kernel, survey, NULL), 0);
	compare_with(survey, &survey->kernel);
	assert_in_range(survey->types, 70, UINT32_MAX);
	assert_in_range(survey->members, 700, UINT32_MAX);
}

static int read_ours(void *arg)
{
	struct survey *survey = arg;

	linux_types_read(&survey->ours, &survey->arena);
	return 0;
}

static int set_up(void **state)
{
	static struct survey survey;

	*state = &survey;
	return arena_try(&survey.arena, read_ours, &survey, NULL);
}

static int tear_down(void **state)
{
	arena_release(&((struct survey *)*state)->arena);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(definitions_are_those_of_the_headers),
		cmocka_unit_test(definitions_are_those_of_the_kernel),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}

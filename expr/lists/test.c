/* @FILE as a test. A file is read once, however many words name it. */
#include "expr/hooks.h"
#include "expr/lists/list.h"
#include "expr/lookup/code.h"
#include "expr/lookup/set.h"

/* So few entries are taken as if written out, so that a lookup of many rules can take them in. */
enum { FEW_ENTRIES = 256 };
enum { MAX_LISTS = 10000 };

struct made_test {
	struct list_fields fields;
	const struct test *test;
};

struct cached_list {
	const char *path;
	enum entry_kind kind;
	struct list list;
	struct set *set;
	VEC(struct made_test) tests;
};

static wide_interval_list split_into_nets(struct compiler *c, const char *path,
					  wide_interval_list ranges)
{
	wide_interval_list nets = { 0 };
	bool are_nets = true;

	vec_for_each(range, &ranges)
		are_nets &= wide_interval_first_block(*range) == range->last - range->first;
	for (u32 i = 0; !are_nets && i < ranges.count; i++) {
		wide_interval_split(&c->arena, &nets, ranges.at[i]);
		if (nets.count > MAX_LIST_ENTRIES)
			compiler_limit(c, "the IPv6 ranges of %s come to more than %u nets", path,
				       MAX_LIST_ENTRIES);
	}
	return are_nets ? ranges : nets;
}

static struct cached_list *read_list(struct compiler *c, const char *path, enum entry_kind kind)
{
	struct cached_list *cached = arena_new(&c->arena, struct cached_list, 1);
	struct list *list = &cached->list;
	struct kelp_error error;

	if (list_read(&c->arena, path, kind, list, &error))
		compiler_stop(c, error.code, "%s", error.message);
	list->wide = split_into_nets(c, path, list->wide);
	cached->path = arena_printf(&c->arena, "%s", path);
	cached->kind = kind;
	cached->set = set_new(c, list->narrow, list->wide);
	return cached;
}

static struct cached_list *find_list(struct compiler *c, const char *path, enum entry_kind kind)
{
	struct lookups *lookups = lookups_of(c);

	vec_for_each(cached, &lookups->lists)
		if ((*cached)->kind == kind && !strcmp((*cached)->path, path))
			return *cached;
	if (lookups->lists.count == MAX_LISTS)
		compiler_limit(c, "there may be up to %d lists in files", MAX_LISTS);
	vec_push(&c->arena, &lookups->lists, read_list(c, path, kind));
	return vec_last(&lookups->lists);
}

static const struct test *test_net(struct compiler *c, const struct field *field,
				   const struct wide_interval *net)
{
	struct range ranges[MAX_FIELD_WORDS];

	for (u32 word = 0; word < MAX_FIELD_WORDS; word++)
		ranges[word] =
			(struct range){ ~wide_word(net->first ^ net->last, word),
					wide_word(net->first, word), wide_word(net->first, word) };
	return test_field(c, field, ranges);
}

static const struct test *make_test(struct compiler *c, const struct cached_list *cached,
				    const struct field *narrow, const struct field *wide)
{
	const struct list *list = &cached->list;
	test_list tests = { 0 };

	if (narrow && list->has_all_ipv4) {
		vec_push(&c->arena, &tests, test_field(c, narrow, &(struct range){ 0 }));
		narrow = NULL;
	}
	if (list->narrow.count + list->wide.count > FEW_ENTRIES) {
		vec_push(&c->arena, &tests, set_test(c, cached->set, narrow, UINT32_MAX, wide));
		return test_join(c, TEST_OR, tests.at, tests.count);
	}
	for (u32 i = 0; narrow && i < list->narrow.count; i++)
		vec_push(&c->arena, &tests,
			 test_field(c, narrow,
				    &(struct range){ UINT32_MAX, list->narrow.at[i].first,
						     list->narrow.at[i].last }));
	for (u32 i = 0; wide && i < list->wide.count; i++)
		vec_push(&c->arena, &tests, test_net(c, wide, &list->wide.at[i]));
	return lookup_or(c, tests.at, tests.count);
}

const struct test *list_test(struct compiler *c, const char *path, enum list_kind kind,
			     struct list_fields fields)
{
	struct cached_list *cached =
		find_list(c, path, kind == LIST_PORTS ? ENTRY_PORT : ENTRY_ADDRESS);
	const struct field *narrow = kind == LIST_PORTS ? fields.port : fields.ipv4;

	vec_for_each(made, &cached->tests)
		if (!memcmp(&made->fields, &fields, sizeof(fields)))
			return made->test;
	vec_push(&c->arena, &cached->tests, { fields, make_test(c, cached, narrow, fields.ipv6) });
	return vec_last(&cached->tests).test;
}

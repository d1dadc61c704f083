#include "expr/expr.h"

#include "expr/emit/emit.h"
#include "expr/lower/lower.h"
#include "expr/lower/names.h"

/* A longer deep expression is not worth having twice. */
enum { MAX_PLAIN_PRIMITIVES = 64 };

struct expr_request expr_request_for(int dlt, const struct kelp_options *options)
{
	static const struct kelp_options defaults;

	return (struct expr_request){ dlt, options ?: &defaults, resolve_by_system };
}

static enum depth depth_of(const struct compiler *c)
{
	return compiler_has_flag(c, KELP_EXPR_DEEP) ? DEPTH_LAYERS : DEPTH_SHIFTING;
}

const struct test *compiler_lower(struct compiler *c, const struct expr_text *text)
{
	struct syntax syntax = parse(c, text);

	return lower(c, &syntax, depth_of(c));
}

static bool has_plain_path(const struct compiler *c, const struct syntax *syntax)
{
	return depth_of(c) == DEPTH_LAYERS && key_of_link(c->request.dlt) != KEY_NOTHING &&
	       syntax->primitives <= MAX_PLAIN_PRIMITIVES && !syntax->has_files;
}

static void emit_verdict(struct compiler *c, const struct test *test)
{
	const u32 yes = writer_label(&c->w), no = writer_label(&c->w);

	emit_test(c, test, true, yes, no);
	writer_place(&c->w, yes);
	put_return(&c->w, EXPR_MATCH);
	writer_place(&c->w, no);
	put_return(&c->w, 0);
}

/* Decides plain packets without loops, and starts a function for the others. */
static void build_plain_path(struct compiler *c, struct syntax *syntax)
{
	const struct test *test = lower(c, syntax, DEPTH_PLAIN), *is_plain = test_is_plain(c);
	const u32 wrapped = writer_label(&c->w), function = writer_label(&c->w);

	emit_saved(c, wrapped);
	emit_guard(c, is_plain, wrapped, wrapped);
	emit_verdict(c, test);
	writer_place(&c->w, wrapped);
	put_call(&c->w, function);
	put_exit(&c->w);
	writer_place(&c->w, function);
	c->saved.count = c->stack_bytes = 0;
}

static void build(struct compiler *c, void *text)
{
	struct syntax syntax = parse(c, text);
	const struct test *test;

	if (has_plain_path(c, &syntax))
		build_plain_path(c, &syntax);
	test = lower(c, &syntax, depth_of(c));
	emit_begin(c);
	emit_verdict(c, test);
}

int expr_compile(const struct expr_request *request, const struct expr_text *text,
		 struct expr_code *code, struct kelp_error *error)
{
	struct expr_text copy = *text;

	return compiler_run(request, build, &copy, code, error);
}

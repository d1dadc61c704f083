#include "expr/expr.h"

#include "expr/emit/emit.h"
#include "expr/emit/hoist.h"
#include "expr/lower/lower.h"
#include "expr/lower/names.h"
#include "expr/socket/socket.h"

/* A longer deep expression is not worth having twice. */
enum { MAX_PLAIN_PRIMITIVES = 4096 };

struct expr_request expr_request_for(int dlt, const struct kelp_options *options)
{
	static const struct kelp_options defaults;

	return (struct expr_request){ dlt, options ?: &defaults, resolve_by_system };
}

const struct test *compiler_lower(struct compiler *c, const struct expr_text *text)
{
	struct syntax syntax = parse(c, text);

	return lower(c, &syntax, c->depth);
}

/* Decides plain packets without loops, and starts a function for the others. */
static void build_plain_path(struct compiler *c, const struct build_steps *steps, void *context)
{
	const u32 wrapped = writer_label(&c->w), function = writer_label(&c->w);
	const struct test *is_plain = test_is_plain(c), *matches;

	c->depth = DEPTH_PLAIN;
	matches = steps->lower(c, context);
	if (compiler_has_flag(c, KELP_EXPR_SOCKET))
		socket_filter_make(c, is_plain, matches);
	emit_saved(c, wrapped);
	emit_guard(c, is_plain, wrapped, wrapped);
	steps->emit(c, context);
	writer_place(&c->w, wrapped);
	put_call(&c->w, function);
	put_exit(&c->w);
	writer_place(&c->w, function);
	c->saved.count = c->stack_bytes = 0;
	c->hoisted = NULL;
	c->depth = DEPTH_LAYERS;
}

void compiler_build(struct compiler *c, const struct build_steps *steps, void *context)
{
	const struct test *matches;

	if (c->depth == DEPTH_LAYERS && key_of_link(c->request.dlt) != KEY_NOTHING &&
	    steps->may_repeat && !compiler_has_flag(c, KELP_INTERPRET))
		build_plain_path(c, steps, context);
	matches = steps->lower(c, context);
	if (compiler_has_flag(c, KELP_EXPR_SOCKET) && c->depth == DEPTH_SHIFTING)
		socket_filter_make(c, &test_true, matches);
	emit_begin(c);
	steps->emit(c, context);
}

struct expression {
	const struct expr_text *text;
	struct syntax syntax;
	const struct test *test;
};

static const struct test *lower_expression(struct compiler *c, void *context)
{
	struct expression *expression = context;

	return expression->test = lower(c, &expression->syntax, c->depth);
}

void emit_verdict(struct compiler *c, const struct test *test)
{
	const u32 yes = writer_label(&c->w), no = writer_label(&c->w);

	emit_hoisted_fields(c, test);
	emit_test(c, test, true, yes, no);
	writer_place(&c->w, yes);
	put_return(&c->w, EXPR_MATCH);
	writer_place(&c->w, no);
	put_return(&c->w, 0);
}

static void emit_expression(struct compiler *c, void *context)
{
	const struct expression *expression = context;

	emit_verdict(c, expression->test);
}

static void build(struct compiler *c, void *context)
{
	struct expression *expression = context;
	struct build_steps steps = { lower_expression, emit_expression, false };

	expression->syntax = parse(c, expression->text);
	steps.may_repeat = expression->syntax.primitives <= MAX_PLAIN_PRIMITIVES;
	compiler_build(c, &steps, expression);
}

int expr_compile(const struct expr_request *request, const struct expr_text *text,
		 struct expr_code *code, struct kelp_error *error)
{
	return compiler_run(request, build, &(struct expression){ .text = text }, code, error);
}

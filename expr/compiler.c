#include "expr/compiler.h"

#include <linux/filter.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "bytecode/object.h"
#include "bytecode/text.h"
#include "expr/emit/window.h"

struct job {
	struct compiler compiler;
	void (*run)(struct compiler *, void *);
	void *context;
};

struct build {
	void (*run)(struct compiler *, void *);
	void *context;
	struct expr_code *code;
};

/* "NAME:LINE:COLUMN", where a column is a character of UTF-8. */
static const char *position(struct compiler *c)
{
	const struct expr_text *text = c->text;
	u32 line = text->lines_before + 1, column = text->columns_before + 1;

	if (!c->word_size)
		return text->name;
	for (u32 i = 0; i < c->word_at; i++) {
		line += text->bytes[i] == '\n';
		column = text->bytes[i] == '\n' ? 1 : column + ((text->bytes[i] & 0xc0) != 0x80);
	}
	return arena_printf(&c->arena, "%s:%u:%u", text->name, line, column);
}

void compiler_stop(struct compiler *c, int code, const char *format, ...)
{
	const int saved_errno = errno;
	const char *where = c->text ? position(c) : "expression";
	char cause[sizeof(c->error->message)];
	va_list args;

	errno = saved_errno;
	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	error_set(c->error, code == -EOPNOTSUPP ? KELP_ERROR_UNSUPPORTED : KELP_ERROR_INPUT, code,
		  "%s: %s", where, cause);
	if (c->error)
		text_clean(c->error->message, strlen(c->error->message));
	arena_fail(&c->arena, code);
}

static int run_job(void *arg)
{
	struct job *job = arg;

	job->run(&job->compiler, job->context);
	return 0;
}

int compiler_try(const struct expr_request *request, void (*run)(struct compiler *, void *),
		 void *context, struct kelp_error *error)
{
	struct job job = { { .request = *request, .error = error }, run, context };
	struct compiler *c = &job.compiler;
	int err;

	if (request->dlt < 0 || request->dlt > UINT16_MAX)
		return error_input(error, "%d is not a link type", request->dlt);
	c->depth = compiler_has_flag(c, KELP_EXPR_DEEP) ? DEPTH_LAYERS : DEPTH_SHIFTING;
	c->w.arena = &c->arena;
	err = arena_try(&c->arena, run_job, &job, error);
	arena_release(&c->arena);
	return err;
}

static void package(struct compiler *c, struct expr_code *code)
{
	struct compiled_header header = { .table_bytes = c->table_bytes,
					  .ring_bytes = c->ring_bytes,
					  .socket_insns = c->socket_insns,
					  .window = window_of(&c->reads) };
	const struct insn *insns = writer_finish(&c->w, &header.insn_count);
	const size_t code_bytes = header.insn_count * sizeof(*insns);
	u8 *tables;

	c->word_size = 0;
	code->size = compiled_size(&header);
	if (header.insn_count > MAX_INSNS)
		compiler_limit(c, "it needs more than %d instructions", MAX_INSNS);
	if (code->size > MAX_SOURCE_BYTES)
		compiler_limit(c, "its code and tables need more than %d MiB",
			       MAX_SOURCE_BYTES >> 20);
	/* It may become a struct kelp_buffer, which ends in a NUL. */
	code->bytes = calloc(code->size + 1, 1);
	if (!code->bytes)
		arena_fail(&c->arena, -ENOMEM);
	tables = mempcpy(mempcpy(code->bytes, &header, sizeof(header)), insns, code_bytes);
	if (c->socket_insns)
		tables = mempcpy(tables, c->socket_filter,
				 c->socket_insns * sizeof(struct sock_filter));
	vec_for_each(table, &c->tables)
		memcpy(tables + table->offset, table->bytes, table->size);
}

static void build_and_package(struct compiler *c, void *arg)
{
	const struct build *build = arg;

	build->run(c, build->context);
	package(c, build->code);
}

int compiler_run(const struct expr_request *request, void (*build)(struct compiler *, void *),
		 void *context, struct expr_code *code, struct kelp_error *error)
{
	*code = (struct expr_code){ 0 };
	return compiler_try(request, build_and_package, &(struct build){ build, context, code },
			    error);
}

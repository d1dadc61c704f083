#include "api/source.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/classic.h"
#include "expr/expr.h"
#include "base/error.h"
#include "bytecode/bundle.h"

enum { READ_SIZE = 64 << 10 };

static int file_error(const char *path, struct kelp_error *error)
{
	return error_set(error, KELP_ERROR_INPUT, -errno, "%s: %m", path);
}

static int check_size(const char *name, u64 size, struct kelp_error *error)
{
	if (size <= KELP_MAX_SOURCE)
		return 0;
	return error_limit(error, "%s: a program may take up to %u MB", name,
			   KELP_MAX_SOURCE >> 20);
}

/* The size that a file claims only serves to refuse it quickly: it may be a pipe, or growing. */
static int read_all(int fd, const char *path, struct reply *contents, struct kelp_error *error)
{
	struct stat status;
	int err = fstat(fd, &status) ? file_error(path, error) :
				       check_size(path, status.st_size, error);

	while (!err) {
		void *room = reply_extend(contents, READ_SIZE);
		ssize_t size;

		if (!room)
			return error_no_memory(error);
		size = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
		if (size < 0)
			return file_error(path, error);
		contents->size -= READ_SIZE - size;
		if (!size)
			break;
		err = check_size(path, contents->size, error);
	}
	return err;
}

static int read_file(struct source *source, struct kelp_error *error)
{
	const int fd = open(source->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct reply contents = { 0 };
	int err;

	if (fd < 0)
		return file_error(source->name, error);
	err = read_all(fd, source->name, &contents, error);
	close(fd);
	source->owned = contents.bytes;
	source->bytes = (struct span){ contents.bytes ?: (const u8 *)"", contents.size };
	return err;
}

static int compile_expression(struct source *source, int dlt, const struct kelp_options *options,
			      enum kelp_report form, struct kelp_error *error)
{
	const struct expr_request request = expr_request_for(dlt, options);
	const struct expr_text text = { .name = source->name,
					.bytes = source->bytes.bytes,
					.size = source->bytes.size };
	struct expr_code code;
	const int err = (form == KELP_REPORT_CLASSIC ? expr_compile_classic :
						       expr_compile)(&request, &text, &code, error);

	free(source->owned);
	source->owned = code.bytes;
	source->bytes = (struct span){ code.bytes, code.size };
	return err;
}

static void take_window(struct source *source)
{
	struct compiled_header header = { 0 };

	memcpy(&header, source->bytes.bytes, MIN(source->bytes.size, sizeof(header)));
	source->window = header.window;
}

static int parse_classic(struct source *source, struct kelp_error *error)
{
	struct reply code = { 0 };
	const int err = classic_parse(source->name, source->bytes, &code, error);

	free(source->owned);
	source->owned = code.bytes;
	source->bytes = (struct span){ code.bytes, code.size };
	return err;
}

static int prepare_filter(struct source *source, enum kelp_format format, int dlt,
			  const struct kelp_options *options, struct kelp_error *error)
{
	const bool is_classic = format == KELP_FORMAT_CLASSIC || format == KELP_FORMAT_CLASSIC_TEXT;
	int err = 0;

	source->format = is_classic ? FORMAT_CLASSIC : FORMAT_COMPILED;
	if (options->type != KELP_TYPE_AUTO && options->type != KELP_TYPE_CLASSIC)
		return error_input(error, "%s cannot be given another program type",
				   is_classic ? "classic BPF" : "an expression");
	if (format == KELP_FORMAT_EXPRESSION)
		err = compile_expression(source, dlt, options, KELP_REPORT_COMPILED, error);
	else if (format == KELP_FORMAT_CLASSIC_TEXT)
		err = parse_classic(source, error);
	if (err || is_classic)
		return err ?: classic_check(source->name, source->bytes, error);
	take_window(source);
	return 0;
}

/* Neither text nor a valid instruction begins as ELF does, so that outranks the name. */
static enum kelp_format guess_format(const struct source *source)
{
	const char *suffix = strrchr(source->name, '.') ?: "";

	if (source->bytes.size >= SELFMAG && !memcmp(source->bytes.bytes, ELFMAG, SELFMAG))
		return KELP_FORMAT_ELF;
	if (!strcasecmp(suffix, ".s"))
		return KELP_FORMAT_ASSEMBLY;
	if (!strcasecmp(suffix, ".bin"))
		return KELP_FORMAT_INSTRUCTIONS;
	return classic_is_text(source->bytes) ? KELP_FORMAT_CLASSIC_TEXT : KELP_FORMAT_ELF;
}

static int take_bytes(struct source *source, const struct kelp_source *given,
		      struct kelp_error *error)
{
	const char *unnamed = given->format == KELP_FORMAT_EXPRESSION ? "expression" : "program";

	*source = (struct source){ .name = given->name ?: unnamed,
				   .bytes = { given->bytes ?: "", given->size } };
	if (given->format > KELP_FORMAT_COMPILED && given->format != SOURCE_BUNDLE)
		return error_input(error, "there is no format number %u", given->format);
	if (!given->bytes && !given->name)
		return error_input(error, "no program is given");
	return given->bytes ? check_size(source->name, given->size, error) :
			      read_file(source, error);
}

int source_translate(const struct kelp_source *given, const struct kelp_options *options,
		     enum kelp_report report, struct kelp_buffer *output, struct kelp_error *error)
{
	struct source source;
	const int err = take_bytes(&source, given, error) ?:
				compile_expression(&source, given->dlt, options, report, error);

	if (err)
		free(source.owned);
	else
		*output = (struct kelp_buffer){ source.owned, source.bytes.size };
	return err;
}

int source_socket_filter(const struct kelp_source *given, struct kelp_buffer *output,
			 struct kelp_error *error)
{
	struct compiled_header header = { 0 };
	u64 *insns;

	*output = (struct kelp_buffer){ 0 };
	if (given && given->bytes && given->format == KELP_FORMAT_COMPILED)
		memcpy(&header, given->bytes, MIN(given->size, sizeof(header)));
	if (!header.insn_count || given->size != compiled_size(&header))
		return error_input(error, "only a compiled expression has a filter for a socket");
	insns = calloc(header.socket_insns + 1, sizeof(*insns));
	if (!insns)
		return error_no_memory(error);
	*output = (struct kelp_buffer){ (char *)insns, header.socket_insns * sizeof(*insns) };
	memcpy(insns, (const u8 *)given->bytes + compiled_socket_filter_at(&header), output->size);
	return 0;
}

int source_prepare(struct source *source, const struct kelp_source *given,
		   const struct kelp_options *options, struct kelp_error *error)
{
	static const enum source_format formats[] = {
		[KELP_FORMAT_ELF] = FORMAT_ELF,
		[KELP_FORMAT_ASSEMBLY] = FORMAT_ASSEMBLY,
		[KELP_FORMAT_INSTRUCTIONS] = FORMAT_INSTRUCTIONS,
	};
	enum kelp_format format;
	int err;

	err = take_bytes(source, given, error);
	if (err)
		return err;
	if (given->format == SOURCE_BUNDLE) {
		source->format = FORMAT_BUNDLE;
		return 0;
	}
	format = given->format ?: guess_format(source);
	if (format >= KELP_FORMAT_EXPRESSION)
		return prepare_filter(source, format, given->dlt, options, error);
	source->format = formats[format];
	return 0;
}

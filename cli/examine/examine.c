/* The commands that examine a program without running it. Each is one kelp_report(). */
#include <jansson.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/input.h"
#include "cli/examine/machine_code.h"
#include "cli/replacement.h"
#include "cli/report.h"

static int print_text(UNUSED const struct args *args, const struct kelp_buffer *text)
{
	print_safely(stdout, text->data);
	return STATUS_DONE;
}

static int print_code(const struct args *args, const struct kelp_buffer *code)
{
	return machine_code_list(code, args->kelp.target);
}

static int save_instructions(const struct args *args, const struct kelp_buffer *code)
{
	struct replacement output = { .file.path = args->option[OPT_OUTPUT] };
	const int status = replacement_open(&output);

	if (!status)
		fwrite(code->data, 1, code->size, output.file.stream);
	return replacement_close(&output, status);
}

/* A script that asked for a verdict gets JSON even if the verifier was never reached. */
static void print_failure_json(const char *kind, const char *message)
{
	char *text = NULL;
	size_t size;
	FILE *safe = open_memstream(&text, &size);
	json_t *json;

	if (safe) {
		print_safely(safe, message);
		fclose(safe);
	}
	json = json_pack("{s:b, s:{s:s, s:o?}}", "verified", false, "error", "kind", kind,
			 "message", json_string(text));
	if (!json_dumpf(json, stdout, JSON_COMPACT))
		putchar('\n');
	json_decref(json);
	free(text);
}

static const char *kind_name(const struct kelp_error *error)
{
	if (error->kind == KELP_ERROR_UNSUPPORTED)
		return "unsupported";
	return error->kind == KELP_ERROR_SYSTEM ? "system" : "input";
}

/* A report that fails may still have something to show, such as the states up to a refusal. */
static int examine(const struct args *args, enum kelp_format format, enum kelp_report kind,
		   int (*show)(const struct args *, const struct kelp_buffer *))
{
	const char *operand = args->operands[0];
	struct kelp_source source = { .name = input_name(operand), .format = format };
	struct kelp_buffer program = { 0 }, output;
	struct kelp_options options = args->kelp;
	struct kelp_error error;
	int err, status = STATUS_DONE;

	if (args->option[OPT_DEEP] && format != KELP_FORMAT_EXPRESSION)
		return report_usage("--deep is for an expression, with -e");
	if (format == KELP_FORMAT_EXPRESSION) {
		source = (struct kelp_source){ .name = "expression",
					       .bytes = operand,
					       .size = strlen(operand),
					       .format = format,
					       .dlt = DLT_EN10MB };
		options.flags |= KELP_EXPR_FILES;
	} else {
		if (input_read(operand, KELP_MAX_SOURCE, &program)) {
			if (kind == KELP_REPORT_VERIFY_JSON)
				print_failure_json("input", "the file cannot be read");
			return STATUS_BAD_INPUT;
		}
		source.bytes = program.data;
		source.size = program.size;
	}
	err = kelp_report(&source, &options, kind, &output, &error);
	if (!err || (output.size && show == print_text))
		status = show(args, &output);
	else if (kind == KELP_REPORT_VERIFY_JSON)
		print_failure_json(kind_name(&error), error.message);
	free(output.data);
	free(program.data);
	return err ? report_error(&error) : status;
}

static enum kelp_format format_of(const struct args *args)
{
	return args->option[OPT_EXPRESSION] ? KELP_FORMAT_EXPRESSION : KELP_FORMAT_AUTO;
}

static int verify(const struct args *args)
{
	enum kelp_report kind = KELP_REPORT_VERIFY;

	if (args->option[OPT_JSON] && args->option[OPT_VERBOSE])
		return report_usage("--json and --verbose do not go together");
	if (args->option[OPT_JSON])
		kind = KELP_REPORT_VERIFY_JSON;
	if (args->option[OPT_VERBOSE])
		kind = KELP_REPORT_VERIFY_STATES;
	return examine(args, format_of(args), kind, print_text);
}

static int inspect(const struct args *args)
{
	return examine(args, KELP_FORMAT_AUTO,
		       args->option[OPT_JSON] ? KELP_REPORT_INSPECT_JSON : KELP_REPORT_INSPECT,
		       print_text);
}

static int assemble(const struct args *args)
{
	const struct file_use uses[] = {
		{ "the source", args->operands[0], false },
		{ "-o", args->option[OPT_OUTPUT], true },
	};

	if (!args->option[OPT_OUTPUT])
		return report_usage("asm needs -o and the file to write, such as prog.bin");
	return files_check(uses, ARRAY_SIZE(uses)) ?:
		       examine(args, KELP_FORMAT_ASSEMBLY, KELP_REPORT_INSTRUCTIONS,
			       save_instructions);
}

static int disassemble(const struct args *args)
{
	const char *const *option = args->option;

	if (option[OPT_IR] && option[OPT_NATIVE])
		return report_usage("--ir and --native do not go together");
	if (option[OPT_NATIVE])
		return examine(args, format_of(args), KELP_REPORT_MACHINE_CODE, print_code);
	if (option[OPT_TARGET] && !option[OPT_IR])
		return report_usage("--target needs --ir or --native");
	return examine(args, format_of(args),
		       option[OPT_IR] ? KELP_REPORT_IR : KELP_REPORT_ASSEMBLY, print_text);
}

const struct command command_verify = {
	.name = "verify",
	.synopsis = "PROG [--linux] [--json | --verbose]",
	.summary = "Prove a program safe, or explain why it is refused",
	.options = OPTIONS(OPT_JSON, OPT_VERBOSE, OPT_EXPRESSION, OPT_DEEP, PROGRAM_OPTIONS,
			   OPT_GUARD, OPT_LINUX, OPT_NO_SANDBOX),
	.operand = "PROG",
	.takes_examples = true,
	.run = verify,
};

const struct command command_inspect = {
	.name = "inspect",
	.synopsis = "PROG [--json]",
	.summary = "List an object's programs, maps, globals and helpers",
	.options = OPTIONS(OPT_JSON, OPT_BTF, OPT_NO_SANDBOX),
	.operand = "PROG",
	.takes_examples = true,
	.run = inspect,
};

const struct command command_asm = {
	.name = "asm",
	.synopsis = "SOURCE -o PROG.bin",
	.summary = "Assemble text into bare instructions",
	.options = OPTIONS(OPT_OUTPUT, OPT_PROGRAM, OPT_NO_SANDBOX),
	.operand = "SOURCE",
	.run = assemble,
};

const struct command command_disasm = {
	.name = "disasm",
	.synopsis = "PROG [--ir | --native] [--target ARCH]",
	.summary = "List a program's instructions, its optimised IR or its machine code",
	.options = OPTIONS(OPT_IR, OPT_NATIVE, OPT_TARGET, OPT_EXPRESSION, OPT_DEEP,
			   PROGRAM_OPTIONS, OPT_GUARD, OPT_NO_LANES, OPT_NO_SANDBOX),
	.operand = "PROG",
	.takes_examples = true,
	.run = disassemble,
};

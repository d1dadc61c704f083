#include "cli/args.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/globbed.h"
#include "cli/input.h"
#include "cli/report.h"

/* getopt_long() returns this plus the option's id for a long option. */
#define LONG_OPTION 256
#define MAX_ASSIGNMENTS 256

struct option_info {
	char letter;
	const char *name, *value, *help;
};

#define AS_INFO(name, letter, long_name, value, help) { letter, long_name, value, help },
static const struct option_info option_info[] = { CLI_OPTIONS(AS_INFO) };

static const struct choice types[] = {
	{ "xdp", KELP_TYPE_XDP },
	{ "tc", KELP_TYPE_TC },
	{ "socket", KELP_TYPE_SOCKET },
	{ "raw", KELP_TYPE_RAW },
	{ 0 },
};
static const struct choice engines[] = { { "jit", 0 }, { "interp", KELP_INTERPRET }, { 0 } };
static const struct choice targets[] = {
	{ "x86_64", KELP_TARGET_X86_64 },
	{ "arm64", KELP_TARGET_ARM64 },
	{ 0 },
};

struct getopt_tables {
	char letters[2 * OPTION_COUNT + 3];
	struct option names[OPTION_COUNT + 1];
};

static bool takes(const struct command *command, enum option_id id)
{
	const enum option_id *taken = command->options;

	while (*taken != OPTION_COUNT && *taken != id)
		taken++;
	return *taken == id || id == OPT_HELP;
}

static void fill_tables(const struct command *command, struct getopt_tables *tables)
{
	struct option *name = tables->names;
	char *letter = tables->letters;

	if (command->takes_command)
		*letter++ = '+';
	*letter++ = ':';
	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_info *info = &option_info[id];

		if (!takes(command, id))
			continue;
		*name++ = (struct option){ info->name, !!info->value, NULL, LONG_OPTION + id };
		if (info->letter)
			*letter++ = info->letter;
		if (info->letter && info->value)
			*letter++ = ':';
	}
}

static enum option_id option_of(const struct command *command, int code)
{
	int id = 0;

	if (code >= LONG_OPTION)
		return code - LONG_OPTION;
	while (option_info[id].letter != code || !takes(command, id))
		id++;
	return id;
}

static int report_bad_option(const struct command *command, int code, const char *word)
{
	if (code == ':')
		return report_usage("%s needs a value", word);
	if (optopt >= LONG_OPTION)
		return report_usage("--%s takes no value", args_name(option_of(command, optopt)));
	return report_usage("%s has no option %s; see 'kelp %s --help'", command->name,
			    optopt ? (char[]){ '-', optopt, 0 } : word, command->name);
}

static int check_assignment(const struct args *args, enum option_id id, const char *text)
{
	const struct option_info *info = &option_info[id];
	int len = (int)strcspn(text, "=");

	if (!text[len])
		return report_usage("--%s needs %s, not '%s'", info->name, info->value, text);
	for (int i = 0; i < args->times[id]; i++) {
		if (!strncmp(args->values[id][i], text, len + 1))
			return report_usage("--%s is given twice for '%.*s'", info->name, len,
					    text);
	}
	if (args->times[id] == MAX_ASSIGNMENTS)
		return report_usage("--%s may be given at most %d times", info->name,
				    MAX_ASSIGNMENTS);
	return STATUS_DONE;
}

/* Each value takes a word, so there are fewer than @argc. */
static int add_value(struct args *args, enum option_id id, const char *text, int argc)
{
	const struct option_info *info = &option_info[id];

	if (strchr(info->value, '=')) {
		if (check_assignment(args, id, text))
			return STATUS_BAD_INPUT;
	} else if (args->times[id] && !strstr(info->value, "...")) {
		return report_usage("--%s is given twice", info->name);
	}
	if (!args->values[id])
		args->values[id] = must_resize(NULL, argc, sizeof(*args->values[id]));
	args->values[id][args->times[id]] = text;
	return STATUS_DONE;
}

static int read_options(const struct command *command, int argc, char **argv, struct args *args)
{
	struct getopt_tables tables = { 0 };
	int code;

	fill_tables(command, &tables);
	while ((code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1) {
		enum option_id id;

		if (code == '?' || code == ':')
			return report_bad_option(command, code, argv[optind - 1]);
		id = option_of(command, code);
		if (option_info[id].value && add_value(args, id, optarg, argc))
			return STATUS_BAD_INPUT;
		args->times[id]++;
		args->option[id] = option_info[id].value ? optarg : "";
		while (id == OPT_READ && args->values[id] && optind < argc &&
		       is_further_capture(argv[optind], command->operand))
			args->values[id][args->times[id]++] = argv[optind++];
	}
	args->operands = argv + optind;
	args->operand_count = argc - optind;
	return STATUS_DONE;
}

int args_choose(const struct args *args, enum option_id id, const struct choice *choices,
		u32 *result)
{
	if (!args->option[id])
		return STATUS_DONE;
	for (; choices->name; choices++) {
		if (!strcasecmp(choices->name, args->option[id])) {
			*result |= choices->value;
			return STATUS_DONE;
		}
	}
	return report_usage("--%s cannot be '%s' (%s)", option_info[id].name, args->option[id],
			    option_info[id].help);
}

static int read_btf(const char *path, struct kelp_options *kelp)
{
	struct kelp_buffer btf;

	if (input_read(path, KELP_MAX_SOURCE, &btf))
		return STATUS_BAD_INPUT;
	kelp->btf = btf.data;
	kelp->btf_size = (u32)btf.size;
	return btf.size ? STATUS_DONE : report_usage("%s is empty", input_name(path));
}

static int fill_kelp_options(struct args *args)
{
	struct kelp_options *kelp = &args->kelp;

	kelp->program = args->option[OPT_PROGRAM];
	if (args->option[OPT_NO_SANDBOX])
		kelp->flags |= KELP_IN_PROCESS;
	if (args->option[OPT_NAME_CODE])
		kelp->flags |= KELP_NAME_CODE;
	if (args->option[OPT_DEEP])
		kelp->flags |= KELP_EXPR_DEEP;
	if (args->option[OPT_GUARD])
		kelp->flags |= KELP_GUARD;
	if (args->option[OPT_LINUX])
		kelp->flags |= KELP_LINUX;
	if (args->option[OPT_NO_LANES])
		kelp->flags |= KELP_NO_LANES;
	if (args->option[OPT_NO_FEEDBACK])
		kelp->flags |= KELP_NO_FEEDBACK;
	if (args_choose(args, OPT_TYPE, types, &kelp->type) ||
	    args_choose(args, OPT_ENGINE, engines, &kelp->flags) ||
	    args_choose(args, OPT_TARGET, targets, &kelp->target))
		return STATUS_BAD_INPUT;
	return args->option[OPT_BTF] ? read_btf(args->option[OPT_BTF], kelp) : STATUS_DONE;
}

void args_release(struct args *args)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		free(args->values[id]);
	free((void *)args->kelp.btf);
}

int args_parse(const struct command *command, int argc, char **argv, struct args *args)
{
	int status;

	*args = (struct args){ 0 };
	status = read_options(command, argc, argv, args);
	if (status || args->option[OPT_HELP])
		return status;
	if (command->operand &&
	    (!args->operand_count || (args->operand_count > 1 && !command->takes_expression)))
		return report_usage("%s takes one %s; see 'kelp %s --help'", command->name,
				    command->operand, command->name);
	return fill_kelp_options(args);
}

int args_number(const struct args *args, enum option_id id, u64 min, u64 max, u64 *value)
{
	const char *text = args->option[id];
	char *end;

	if (!text)
		return STATUS_DONE;
	errno = 0;
	*value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && !errno && *value >= min && *value <= max)
		return STATUS_DONE;
	if (max == UINT64_MAX)
		return report_usage("--%s needs a whole number from %llu up, not '%s'",
				    args_name(id), (unsigned long long)min, text);
	return report_usage("--%s needs a whole number from %llu to %llu, not '%s'", args_name(id),
			    (unsigned long long)min, (unsigned long long)max, text);
}

int args_flows(const struct args *args, struct kelp_options *options)
{
	enum { MS_PER_SECOND = 1000 };
	u64 limit = options->flow_limit, seconds = options->flow_timeout_ms / MS_PER_SECOND;
	const int status = args_number(args, OPT_FLOW_LIMIT, 1, KELP_MAX_FLOWS, &limit) ?:
				   args_number(args, OPT_FLOW_TIMEOUT, 1,
					       UINT32_MAX / MS_PER_SECOND, &seconds);

	options->flow_limit = (u32)limit;
	options->flow_timeout_ms = (u32)seconds * MS_PER_SECOND;
	return status;
}

enum option_id args_first_given(const struct args *args, const enum option_id *options)
{
	while (*options != OPTION_COUNT && !args->option[*options])
		options++;
	return *options;
}

int args_refuse(const struct args *args, const enum option_id *options, const char *reason)
{
	enum option_id id = args_first_given(args, options);

	return id == OPTION_COUNT ? STATUS_DONE : report_usage("--%s %s", args_name(id), reason);
}

const char *args_name(enum option_id id)
{
	return option_info[id].name;
}

void args_print_help(const struct command *command)
{
	printf("usage: kelp %s %s\n\n%s.\n\n", command->name, command->synopsis, command->summary);
	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_info *info = &option_info[id];
		int width;

		if (!takes(command, id))
			continue;
		width = info->letter ? printf("  -%c, ", info->letter) : printf("      ");
		width += printf("--%s %s", info->name, info->value ? info->value : "");
		printf("%*s%s\n", MAX(34 - width, 1), "", info->help);
	}
}

struct kelp_spare *args_start_spare(const struct args *args)
{
	return args->kelp.flags & KELP_IN_PROCESS ? NULL : kelp_spare_start(NULL);
}

/*
 * Time and memory to verify, and time for a whole open in process, beside the
 * kernel's load of the same program where that is allowed. Further objects may be
 * named, for their larger programs: verify [--type TYPE] OBJECT...
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/support/commands.h"
#include "bench/support/drive.h"
#include "bench/support/kernel_side.h"
#include "bench/support/targets.h"
#include "bytecode/abi/context.h"
#include "verifier/verifier.h"

enum { ROUNDS = 5, SMALL_INSNS = 300, RULE_INSNS = 8 };

#define RULE_LIST(rules) (BUILD_DIR "/bench/rule_lists/rules-" #rules ".bpf.o")

struct subject {
	const struct program *program;
	const char *path;
	struct kelp *kelp;
	struct kernel kernel;
	u64 memory;
	int result, kernel_fd;
};

struct summary {
	enum kelp_type fallback; /* for programs whose object does not say */
	bool has_kernel;
	u32 fewest_insns; /* smaller programs are left out */
	struct geomean verifier_speeds, open_speeds;
};

static void run_verifier(void *context)
{
	struct subject *subject = context;
	struct facts facts;

	subject->result = verify(subject->program, NULL, &facts, NULL);
	subject->memory = facts.memory;
	facts_release(&facts);
}

static void close_program(void *context)
{
	struct subject *subject = context;

	if (subject->kernel_fd >= 0)
		close(subject->kernel_fd);
	subject->kernel_fd = -1;
}

static void run_kernel(void *context)
{
	struct subject *subject = context;

	subject->kernel_fd = kernel_load(&subject->kernel, subject->program, NULL, 0);
}

static void close_kelp(void *context)
{
	struct subject *subject = context;

	kelp_close(subject->kelp);
	subject->kelp = NULL;
}

/* Unlike the kernel's load, this also reads the object and makes its maps. */
static void open_kelp(void *context)
{
	struct subject *subject = context;
	const struct kelp_options options = { .flags = KELP_IN_PROCESS,
					      .type = subject->program->type,
					      .program = subject->program->name };

	subject->kelp = kelp_open_file(subject->path, &options, NULL);
}

static void measure(struct subject *subject, bool has_kernel, struct summary *summary)
{
	enum { VERIFIER, OPEN, KERNEL, RIVALS };
	struct rival rivals[RIVALS] = {
		[VERIFIER] = { .run = run_verifier, .context = subject },
		[OPEN] = { .run = open_kelp, .context = subject, .prepare = close_kelp },
		[KERNEL] = { .run = run_kernel, .context = subject, .prepare = close_program },
	};

	subject->kernel_fd = -1;
	if (has_kernel)
		run_kernel(subject);
	if (subject->kernel_fd < 0)
		rivals[KERNEL].run = NULL;
	open_kelp(subject);
	if (!subject->kelp)
		rivals[OPEN].run = NULL;
	race(rivals, RIVALS, ROUNDS);
	close_program(subject);
	close_kelp(subject);
	printf("%-24.24s %-20.20s %7u %6llu", basename(subject->path), subject->program->name,
	       subject->program->insns.count, (unsigned long long)subject->memory >> 10);
	for (int i = 0; i < RIVALS; i++)
		print_cell(1e3 * rivals[i].seconds, "");
	print_cell(rivals[KERNEL].seconds / rivals[OPEN].seconds, "x");
	puts(subject->result ? "  refused" : "");
	fflush(stdout);
	if (!subject->result)
		geomean_add(&summary->verifier_speeds,
			    rivals[KERNEL].seconds / rivals[VERIFIER].seconds);
	geomean_add(&summary->open_speeds, rivals[KERNEL].seconds / rivals[OPEN].seconds);
}

static void measure_object(const char *path, struct summary *summary)
{
	struct object object;
	struct subject subject = { .path = path };
	struct kelp_error error;
	bool has_kernel;

	must_load_object(&object, path);
	has_kernel = summary->has_kernel && !kernel_open(&subject.kernel, &object);
	for (u32 i = 0; i < object.entries.count; i++) {
		if (object_link(&object, i, object.entries.at[i].type ?: summary->fallback,
				&subject.program, &error))
			fprintf(stderr, "%s\n", error.message);
		else if (subject.program->insns.count >= summary->fewest_insns)
			measure(&subject, has_kernel, summary);
	}
	if (has_kernel)
		kernel_close(&subject.kernel);
	object_release(&object);
}

static void open_and_close(void *source)
{
	kelp_close(must_open(
		source, &(struct kelp_options){ .flags = KELP_IN_PROCESS, .type = KELP_TYPE_XDP }));
}

/* Seconds an instruction to open a rule list in assembly, since clang's jumps reach only so far. */
static double measure_long_list(u32 insns)
{
	struct kelp_source source = { .name = "rules.s" };
	struct rival rival = { .run = open_and_close, .context = &source };
	char *text;
	FILE *out = open_memstream(&text, &source.size);

	if (!out)
		err(1, "rule list");
	fputs("r2 = *(u32 *)(r1 + 4)\nr1 = *(u32 *)(r1 + 0)\nr3 = r1\nr3 += 38\n"
	      "if r3 <= r2 goto +2\nr0 = 2\nexit\n",
	      out);
	for (u32 rule = 0; rule < insns / RULE_INSNS; rule++)
		fprintf(out,
			"r2 = *(u32 *)(r1 + %u)\nr2 >>= %u\nif r2 != %u goto +5\n"
			"r3 = *(u16 *)(r1 + 36)\nif r3 < %u goto +3\nif r3 > %u goto +2\nr0 = %u\nexit\n",
			rule % 2 ? 26 : 30, 1 + rule % 12, rule * 0x9e3779b1 >> 12, rule,
			rule + 100, rule % 4);
	fputs("r0 = 2\nexit\n", out);
	if (fclose(out))
		err(1, "rule list");
	source.bytes = text;
	race(&rival, 1, ROUNDS);
	printf("A rule list of %6u instructions opens in %7.2f ms\n", insns, 1e3 * rival.seconds);
	free(text);
	return rival.seconds / insns;
}

static void measure_growth(void)
{
	const double small = measure_long_list(1000);

	measure_long_list(10000);
	target_report(TARGET_OPEN_GROWTH, measure_long_list(100000) / small);
}

static enum kelp_type type_named(const char *name)
{
	for (enum kelp_type type = KELP_TYPE_XDP; type <= KELP_TYPE_SOCKET; type++)
		if (!strcmp(program_type(type)->name, name))
			return type;
	fprintf(stderr, "the type must be xdp, tc or socket\n");
	exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	static const char *const objects[] = { EXAMPLE("firewall"),	 EXAMPLE("flow_counter"),
					       EXAMPLE("load_balancer"), RULE_LIST(32),
					       RULE_LIST(256),		 RULE_LIST(2048) };
	struct summary summary = { .has_kernel = kernel_is_available() };

	printf("Verifying and opening: ms, median of %d\n%-24s %-20s %7s %6s %9s %9s %9s %9s\n",
	       ROUNDS, "object", "program", "insns", "KiB", "verify", "open", "Linux", "/open");
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		measure_object(objects[i], &summary);
	summary.fewest_insns = SMALL_INSNS;
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--type") && i + 1 < argc)
			summary.fallback = type_named(argv[++i]);
		else
			measure_object(argv[i], &summary);
	}
	if (!summary.has_kernel)
		puts("Linux is skipped: loading programs needs privilege.");
	else
		printf("Geometric means of the speed over Linux's: verify %.1fx, open %.1fx\n",
		       geomean_value(&summary.verifier_speeds),
		       geomean_value(&summary.open_speeds));
	measure_growth();
	target_report(TARGET_OPEN, geomean_least(&summary.open_speeds));
	return EXIT_SUCCESS;
}

/*
 * Time and memory to verify, beside the kernel's load of the same program where
 * that is allowed. Further objects may be named: verify [--type TYPE] OBJECT...
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/support/measure.h"
#include "bytecode/context.h"
#include "tests/support/kernel.h"
#include "verifier/verifier.h"

enum { ROUNDS = 9, SMALL_INSNS = 300 };

#define RULE_LIST(rules) BUILD_DIR "/bench/rule_lists/rules-" #rules ".bpf.o"

struct subject {
	const struct program *program;
	struct kernel kernel;
	u64 memory;
	int result, kernel_fd;
};

struct summary {
	enum kelp_type fallback; /* for programs whose object does not say */
	bool has_kernel;
	struct geomean ratios;
	double least;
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

static void measure(struct subject *subject, bool has_kernel, const char *file,
		    struct summary *summary)
{
	struct rival rivals[] = {
		{ .run = run_verifier, .context = subject },
		{ .run = run_kernel, .context = subject, .prepare = close_program }
	};
	const u32 insns = subject->program->insns.count;
	double ratio;

	subject->kernel_fd = -1;
	if (has_kernel)
		run_kernel(subject);
	if (subject->kernel_fd < 0)
		rivals[1].run = NULL;
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	close_program(subject);
	printf("%-28.28s %-26.26s %7u %9.3f %8llu", file, subject->program->name, insns,
	       1e3 * rivals[0].seconds, (unsigned long long)subject->memory >> 10);
	if (subject->result || !rivals[1].run) {
		puts(subject->result ? "  refused" : "         -");
		return;
	}
	ratio = rivals[1].seconds / rivals[0].seconds;
	printf(" %9.3f %6.1fx\n", 1e3 * rivals[1].seconds, ratio);
	summary->least = summary->ratios.count ? MIN(summary->least, ratio) : ratio;
	geomean_add(&summary->ratios, ratio);
}

static int load(struct object *object, const char *path, struct kelp_error *error)
{
	FILE *file = fopen(path, "rb");
	void *bytes = MAP_FAILED;
	struct stat status;
	int result;

	if (file && !fstat(fileno(file), &status))
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
	if (bytes == MAP_FAILED)
		snprintf(error->message, sizeof(error->message), "%s: %m", path);
	if (file)
		fclose(file);
	if (bytes == MAP_FAILED)
		return -1;
	result = object_load(object, FORMAT_ELF, path, bytes, status.st_size, error);
	munmap(bytes, status.st_size);
	return result;
}

static void measure_object(const char *path, struct summary *summary)
{
	struct object object = { 0 };
	struct subject subject = { 0 };
	struct kelp_error error;
	bool has_kernel;

	if (load(&object, path, &error)) {
		fprintf(stderr, "%s\n", error.message);
		exit(EXIT_FAILURE);
	}
	has_kernel = summary->has_kernel && !kernel_open(&subject.kernel, &object);
	for (u32 i = 0; i < object.entries.count; i++) {
		if (object_link(&object, i, object.entries.at[i].type ?: summary->fallback,
				&subject.program, &error))
			fprintf(stderr, "%s\n", error.message);
		else if (subject.program->insns.count > SMALL_INSNS)
			measure(&subject, has_kernel, basename(path), summary);
	}
	if (has_kernel)
		kernel_close(&subject.kernel);
	object_release(&object);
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
	static const char *const lists[] = { RULE_LIST(32), RULE_LIST(256), RULE_LIST(2048) };
	struct summary summary = { .has_kernel = kernel_is_available() };

	printf("Verifying programs of over %d instructions\n%-28s %-26s %7s %9s %8s %9s %7s\n",
	       SMALL_INSNS, "object", "program", "insns", "kelp ms", "KiB", "Linux ms", "ratio");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		measure_object(lists[i], &summary);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--type") && i + 1 < argc)
			summary.fallback = type_named(argv[++i]);
		else
			measure_object(argv[i], &summary);
	}
	if (!summary.has_kernel)
		puts("Linux is skipped: loading programs needs privilege.");
	else if (summary.ratios.count)
		printf("Over %u programs: geometric mean %.1fx, least %.1fx\n",
		       summary.ratios.count, geomean_value(&summary.ratios), summary.least);
	return EXIT_SUCCESS;
}

/*
 * `kelp fuzz` from nothing, sandbox on: how long the whole command takes to find each fault of
 * tests/planted/, and its speed and coverage on the same example without the fault, in which it
 * must find nothing. Arguments choose faults, such as firewall-leak.
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "bench/support/commands.h"
#include "bench/support/targets.h"

enum { ROUNDS = 5, LIMIT_SECONDS = 60, CLEAN_SECONDS = 3, FOUND = 5 };

#define MAPS_OF(name) "--maps '" SOURCE_DIR "/examples/" name ".json' "

static const struct fault {
	const char *name, *kind, *options;
} faults[] = {
	{ "load_balancer-abort", "abort", MAPS_OF("load_balancer") },
	{ "load_balancer-checksum", "checksum", MAPS_OF("load_balancer") },
	{ "reassemble-fuel", "fuel", "" },
	{ "flow_counter-guard", "guard", "--guard" },
	{ "firewall-limit", "other-verdict",
	  MAPS_OF("firewall") "--against '" BUILD_DIR "/examples/firewall.bpf.o'" },
	{ "firewall-leak", "not-dropped",
	  MAPS_OF("firewall") "--ignore dropped "
			      "--drops 'ip src net 192.0.2.0/24 and not ip src host 192.0.2.1'" },
};

struct result {
	int status;
	double seconds, rate, rate_without_repeats, share_of_lines;
	bool has_kind;
};

static void read_line(const char *line, const struct fault *fault, struct result *result)
{
	const char *rates = strstr(line, "kept; "), *lines = strstr(line, " cover ");
	const char *file = strstr(line, "/findings/");
	char *end;

	if (!strncmp(line, "status ", strlen("status "))) {
		result->status = (int)strtol(line + strlen("status "), NULL, 10);
	} else if (rates) {
		result->rate = strtod(rates + strlen("kept; "), &end);
		result->rate_without_repeats = strtod(end + strcspn(end, "0123456789"), NULL);
	} else if (lines) {
		const double hit = strtod(lines + strlen(" cover "), &end);

		result->share_of_lines = hit / strtod(end + strlen(" of "), NULL);
	} else if (file) {
		result->has_kind |=
			!strncmp(file + strlen("/findings/"), fault->kind, strlen(fault->kind));
	}
}

/* Returns what it has printed. */
static FILE *run_shell(const char *command)
{
	FILE *said;

	process_run(&(struct process){ .argv = ARGV("sh", "-c", command), .output = "said" });
	said = fopen("said", "re");
	if (!said)
		err(1, "said");
	return said;
}

static bool afl_is_installed(void)
{
	FILE *said = run_shell("command -v afl-fuzz || true");
	const bool is_installed = getc(said) != EOF;

	fclose(said);
	return is_installed;
}

static struct result run(const struct fault *fault, bool is_planted)
{
	const u64 start = monotonic_ns();
	struct result result = { 0 };
	char command[4096], line[4096];
	FILE *said;

	snprintf(command, sizeof(command),
		 "rm -rf job; '%s/kelp' fuzz '%s/%s/%.*s.bpf.o' %s -o job --first --time %d 2>&1; "
		 "echo status $?",
		 BUILD_DIR, BUILD_DIR, is_planted ? "tests/planted" : "examples",
		 (int)strcspn(fault->name, is_planted ? "" : "-"), fault->name, fault->options,
		 is_planted ? LIMIT_SECONDS : CLEAN_SECONDS);
	said = run_shell(command);
	while (fgets(line, sizeof(line), said))
		read_line(line, fault, &result);
	fclose(said);
	result.seconds = (double)(monotonic_ns() - start) / 1e9;
	if (result.status && !(is_planted && result.status == FOUND && result.has_kind))
		errx(1, "%s: status %d", command, result.status);
	return result;
}

static int compare(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}

int main(int argc, char **argv)
{
	double slowest = NAN, least_rate = NAN;
	bool has_afl;

	setlinebuf(stdout);
	enter_scratch_folder();
	has_afl = afl_is_installed();
	printf("kelp fuzz: seconds to find a fault, in %d runs; then %d s without it\n", ROUNDS,
	       CLEAN_SECONDS);
	printf("%-24s %9s %9s %11s %11s %9s\n", "", "median", "slowest", "packets/s", "no repeats",
	       "lines");
	for (const struct fault *fault = faults; has_afl && fault < faults + ARRAY_SIZE(faults);
	     fault++) {
		double seconds[ROUNDS];
		struct result result;

		if (!is_chosen(fault->name, argc, argv))
			continue;
		for (u32 i = 0; i < ROUNDS; i++) {
			result = run(fault, true);
			seconds[i] = result.status ? result.seconds : INFINITY;
		}
		qsort(seconds, ROUNDS, sizeof(*seconds), compare);
		result = run(fault, false);
		printf("%-24s %9.2f %9.2f %11.0f %11.0f %8.0f%%\n", fault->name,
		       seconds[ROUNDS / 2], seconds[ROUNDS - 1], result.rate,
		       result.rate_without_repeats, 100 * result.share_of_lines);
		slowest = fmax(slowest, seconds[ROUNDS - 1]);
		least_rate = fmin(least_rate, result.rate);
	}
	target_report(TARGET_FUZZ_FAULTS, slowest / LIMIT_SECONDS);
	target_report(TARGET_FUZZ_RATE, least_rate / 50000);
	return 0;
}

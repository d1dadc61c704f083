/* `kelp fuzz`: reads the options, runs the search, and sums it up. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/coverage/coverage.h"
#include "cli/fuzz/constants.h"
#include "cli/fuzz/job.h"
#include "cli/watch.h"

#define UNTIL_STOPPED UINT64_MAX

/* The time between two lines of news doubles, from the first to the second of these. */
enum { FIRST_NEWS_SECONDS = 5, SLOWEST_NEWS_SECONDS = 600 };

/* A command that replays a finding has to read it again. */
static int check_lasts(const char *role, const char *path)
{
	struct stat file;

	if (path && (is_standard(path) || (!stat(path, &file) && S_ISFIFO(file.st_mode))))
		return report_usage(
			"%s must be a file and not a pipe, so that findings can be replayed", role);
	return STATUS_DONE;
}

static int check_usage(const struct args *args)
{
	int status = check_lasts("the program", args->operands[0])		 ?:
			     check_lasts("--against", args->option[OPT_AGAINST]) ?:
			     check_lasts("--btf", args->option[OPT_BTF]);

	for (int i = 0; i < args->times[OPT_MAPS] && !status; i++)
		status = check_lasts("--maps", maps_path(args->values[OPT_MAPS][i]));
	if (!status && !args->option[OPT_DROPS])
		status = args_refuse(args, OPTIONS(OPT_DEEP), "needs --drops EXPRESSION");
	return status;
}

static int fill_dictionary(struct job *job)
{
	int status = STATUS_DONE;

	for_each_subject(subject, &job->harness)
		status = status ?: constants_from_code(&job->dictionary, subject);
	for_each_subject(subject, &job->harness)
		constants_from_data(&job->dictionary, subject);
	return status;
}

/* By default firewall.bpf.o gets firewall.fuzz, here. */
static int open_folder(struct job *job)
{
	const struct subject *program = &job->harness.subjects[PROGRAM];
	const char *file = program->path + folder_length(program->path);
	char name[NAME_MAX + sizeof(".fuzz")];

	snprintf(name, sizeof(name), "%.*s.fuzz", (int)MIN(strcspn(file + 1, ".") + 1, NAME_MAX),
		 file);
	return folder_open(&job->folder, job->args->option[OPT_FOLDER] ?: name,
			   program->places->program);
}

static void tell_news(const struct job *job, u64 elapsed_ns)
{
	const double seconds = (double)elapsed_ns / SECOND_NS;

	report("%.1f s: %u finding%s; %" PRIu64 " of %" PRIu64 " inputs kept; "
	       "%.0f packets a second, or %.0f without repeats",
	       seconds, job->findings.count, job->findings.count == 1 ? "" : "s", job->kept,
	       job->inputs, (double)job->packets / seconds,
	       (double)(job->packets - job->repeats) / seconds);
}

static int serve_input(struct job *job)
{
	const u8 *bytes;
	size_t size;
	const int status = afl_receive(&job->afl, &bytes, &size) ?: job_try(job, bytes, size);

	return status ?: afl_answer(&job->afl, job->was_slow);
}

static int search(struct job *job, const char *afl, u64 start_ns, u64 seconds)
{
	int status = afl_start(&job->afl, afl, &job->folder, &job->dictionary, job->features.count);
	u64 news = FIRST_NEWS_SECONDS, tended = 0;

	while (!status && !job_is_over(job)) {
		const u64 elapsed_ns = monotonic_ns() - start_ns, elapsed = elapsed_ns / SECOND_NS;

		if (elapsed >= seconds)
			break;
		if (elapsed > tended) {
			tended = elapsed;
			core_choose(&job->core, &job->harness, job->afl.pid);
			afl_trim_log(&job->afl);
		}
		if (elapsed >= news || watch_wants_statistics())
			tell_news(job, elapsed_ns);
		while (elapsed >= news)
			news += MIN(news, SLOWEST_NEWS_SECONDS);
		status = serve_input(job);
	}
	afl_stop(&job->afl);
	return status;
}

static int write_corpus(struct job *job)
{
	const struct path path = folder_path(&job->folder, "corpus.pcap");
	struct coverage coverage = { 0 };
	struct coverage_shares shares;
	u64 packets;
	int status = corpus_write(&job->corpus, &job->harness, path.text, &packets) ?:
			     coverage_add(&coverage, job->harness.subjects[PROGRAM].kelp);

	shares = coverage_shares(&coverage);
	if (!status && shares.lines.found) {
		status = coverage_write(&coverage, folder_path(&job->folder, "corpus.info").text);
		report("the %" PRIu64 " packets of %s cover %" PRIu64 " of %" PRIu64
		       " lines and %" PRIu64 " of %" PRIu64 " branches",
		       packets, path.text, shares.lines.hit, shares.lines.found,
		       shares.branches.hit, shares.branches.found);
	} else if (!status) {
		report("%s has %" PRIu64 " packets", path.text, packets);
	}
	coverage_release(&coverage);
	return status;
}

static int sum_up(struct job *job, u64 start_ns)
{
	tell_news(job, monotonic_ns() - start_ns);
	if (job->findings.count == MAX_FINDINGS)
		report("the search has stopped, as it does at %d findings", MAX_FINDINGS);
	return write_corpus(job) ?: job->findings.count ? STATUS_FOUND : STATUS_DONE;
}

static int run_job(struct job *job, const struct inputs *captures, u64 seconds)
{
	struct path afl;
	u64 start_ns;
	int status = harness_open(&job->harness, job->args);

	if (!status && seconds)
		status = afl_find(&afl);
	status = status ?: fill_dictionary(job) ?: open_folder(job) ?: watch_start();
	if (status)
		return status;
	core_prepare(&job->core);
	core_choose(&job->core, &job->harness, 0);
	start_ns = monotonic_ns();
	features_open(&job->features, &job->harness);
	corpus_open(&job->corpus, &job->harness);
	status = seeds_try(job, captures);
	if (!status && seconds && !job_is_over(job))
		status = search(job, afl.text, start_ns, seconds);
	return status ?: sum_up(job, start_ns);
}

static int fuzz(const struct args *args)
{
	struct inputs captures = { 0 };
	u64 seconds = UNTIL_STOPPED;
	struct job *job;
	int status;

	if (afl_is_parent())
		return afl_hand_back();
	job = must_zero(1, sizeof(*job));
	job->args = args;
	status = check_usage(args) ?: args_number(args, OPT_TIME, 0, UINT32_MAX, &seconds);
	status = status ?: inputs_open(&captures, args) ?: run_job(job, &captures, seconds);
	corpus_close(&job->corpus);
	features_close(&job->features);
	folder_close(&job->folder);
	harness_close(&job->harness);
	inputs_release(&captures);
	free(job);
	return status;
}

const struct command command_fuzz = {
	.name = "fuzz",
	.synopsis = "PROG [-r FILE...] [--maps FILE] [--time SECONDS] [OPTION...]",
	.summary = "Search with AFL++ for packets that make a program go wrong",
	.options = OPTIONS(INPUT_OPTIONS, OPT_FOLDER, OPT_TIME, OPT_FIRST, OPT_REACH, OPT_AGAINST,
			   OPT_DROPS, OPT_DEEP, OPT_IGNORE, REPLAYED_OPTIONS),
	.operand = "program",
	.takes_examples = true,
	.run = fuzz,
};

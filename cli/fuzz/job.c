#include "cli/fuzz/job.h"

#include "cli/watch.h"

/* Before AFL++ starts, the input becomes one of its seeds too. Afterwards it has its own queue. */
static int keep(struct job *job)
{
	const size_t size = sequence_encode(&job->sequence, job->encoded);
	const int status = folder_keep(&job->folder, "inputs", job->encoded, size);

	job->kept++;
	corpus_offer(&job->corpus, &job->harness, job->encoded, size);
	if (status || job->afl.pid)
		return status;
	return folder_keep(&job->folder, "afl/seeds", job->encoded, size);
}

int job_try(struct job *job, const u8 *bytes, size_t size)
{
	struct harness *harness = &job->harness;
	int status;

	sequence_decode(&job->sequence, bytes, size, harness->least_len);
	status = harness_try(harness, &job->sequence);
	if (status)
		return status;
	job->inputs++;
	job->packets += harness->arrivals.count;
	for (u32 i = 1; i < harness->arrivals.count; i++)
		job->repeats += harness->arrivals.frames[i] == harness->arrivals.frames[i - 1];
	job->was_slow = harness_has_status(harness, BIT(KELP_STATUS_OUT_OF_FUEL));
	if (!job->was_slow && features_note(&job->features, harness, job->afl.map))
		status = keep(job);
	if (job->afl.dictionary)
		features_list_wanted(&job->features, harness, &job->afl.dictionary->wanted);
	return status ?: findings_judge(&job->findings, harness, &job->folder, &job->sequence);
}

bool job_is_over(const struct job *job)
{
	return watch_signal() ||
	       job->findings.count >= (job->args->option[OPT_FIRST] ? 1 : MAX_FINDINGS);
}

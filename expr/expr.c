#include "expr/expr.h"

#include <pcap/pcap.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "expr/lists.h"
#include "expr/protocols.h"
#include "expr/size.h"
#include "base/error.h"
#include "bytecode/text.h"

enum {
	MAX_EXPR_BYTES = 16 << 20,
	/* Up to this weight, an expression is compiled just as tcpdump compiles it. */
	LIGHT_WEIGHT = 64,
	/* libpcap takes cubic time with its optimiser, and quadratic time without. */
	MAX_OPTIMISED_WEIGHT = 128,
	/* libpcap recurses for each test, which could overflow the stack of a host's thread. */
	STACK_BYTES = 64 << 20,
	SNAP_LENGTH = 262144, /* tcpdump's, and the verdict for a match */
};

struct request {
	const char *expr;
	u32 netmask;
	bool swapped, optimise;
	char message[PCAP_ERRBUF_SIZE];
};

struct job {
	struct arena arena;
	struct request request;
	struct expr_size size;
	int dlt, result;
	struct outline outline;
	struct bpf_program programs[TEXTS];
	struct expr_code *code;
	struct kelp_error *error;
};

/* Only a handle on a file knows a byte order, and avoids the filter extensions of a live socket. */
static int compile(struct request *request, int dlt, struct bpf_program *program)
{
	struct pcap_file_header header = {
		.magic = 0xa1b2c3d4,
		.version_major = PCAP_VERSION_MAJOR,
		.version_minor = PCAP_VERSION_MINOR,
		.snaplen = SNAP_LENGTH,
		.linktype = dlt,
	};
	pcap_t *handle;
	FILE *file;
	int err = 0;

	if (request->swapped) {
		header.magic = __builtin_bswap32(header.magic);
		header.version_major = __builtin_bswap16(header.version_major);
		header.version_minor = __builtin_bswap16(header.version_minor);
		header.snaplen = __builtin_bswap32(header.snaplen);
		header.linktype = __builtin_bswap32(header.linktype);
	}
	file = fmemopen(&header, sizeof(header), "r");
	handle = file ? pcap_fopen_offline(file, request->message) : NULL;
	if (!handle) {
		if (file)
			fclose(file);
		return -ENOMEM;
	}
	if (pcap_compile(handle, program, request->expr, request->optimise, request->netmask)) {
		snprintf(request->message, sizeof(request->message), "%s", pcap_geterr(handle));
		text_clean(request->message, strlen(request->message));
		err = -EINVAL;
	}
	pcap_close(handle);
	return err;
}

static bool compiles_for(struct request *request, int dlt)
{
	struct bpf_program program;

	if (compile(request, dlt, &program))
		return false;
	pcap_freecode(&program);
	return true;
}

/* Whether this message about Ethernet would be the same for any link type. */
static bool is_final(const char *message)
{
	return strstr(message, "syntax error") || text_starts_with(message, "unknown ") ||
	       strstr(message, "rejects all packets");
}

/* libpcap has no error codes. The link type is to blame if the expression suits another. */
static int explain_failure(const struct request *failed, int dlt, struct kelp_error *error)
{
	static const int families[] = { DLT_LINUX_SLL2, DLT_IEEE802_11, DLT_IEEE802_11_RADIO,
					DLT_PFLOG,	DLT_SUNATM,	DLT_MTP2,
					DLT_ARCNET };
	struct request probe = *failed;
	bool suits_another = dlt != DLT_EN10MB && compiles_for(&probe, DLT_EN10MB);

	if (!suits_another && is_final(probe.message))
		return error_input(error, "%s", probe.message);
	for (size_t i = 0; i < ARRAY_SIZE(families) && !suits_another; i++)
		suits_another = compiles_for(&probe, families[i]);
	return error_set(error, KELP_ERROR_INPUT, suits_another ? -EPROTONOSUPPORT : -EINVAL, "%s",
			 failed->message);
}

static int compile_text(struct job *job, const char *text, struct bpf_program *program)
{
	int err;

	job->request.expr = text;
	err = compile(&job->request, job->dlt, program);
	if (err == -ENOMEM)
		return error_no_memory(job->error);
	return err ? explain_failure(&job->request, job->dlt, job->error) : 0;
}

/* Whether @insns start by loading a word of an address, only to mask all of it away. */
static bool is_idle_load(const struct bpf_insn *insns)
{
	return (insns[0].code == (BPF_LD | BPF_ABS) || insns[0].code == (BPF_LD | BPF_IND)) &&
	       insns[1].code == (BPF_ALU | BPF_AND) && !insns[1].k;
}

/* libpcap turns its optimiser off for two keywords and some link types. Idle loads show it. */
static int find_if_optimised(struct job *job)
{
	struct request probe = { .expr = "src net 0.0.0.0/0", .optimise = true };
	struct bpf_program program;
	const int err = compile(&probe, job->dlt, &program);
	bool *optimised = &job->outline.as_optimised;

	*optimised =
		!strstr(job->request.expr, "geneve") && !strstr(job->request.expr, "protochain");
	if (err)
		return err == -ENOMEM ? error_no_memory(job->error) : 0;
	for (u32 i = 0; i + 1 < program.bf_len; i++)
		*optimised &= !is_idle_load(&program.bf_insns[i]);
	pcap_freecode(&program);
	return 0;
}

/* The optimiser does this too, so that a net matches a packet that ends after its prefix. */
static void drop_idle_loads(struct bpf_program *program)
{
	for (u32 i = 0; i + 1 < program->bf_len; i++)
		if (is_idle_load(&program->bf_insns[i]))
			program->bf_insns[i] = (struct bpf_insn)BPF_STMT(BPF_LD | BPF_IMM, 0);
}

/* The sample only refines the order of tests, so it may be too long or fail to compile. */
static int compile_sample(struct job *job)
{
	struct request sample = job->request;

	sample.expr = job->outline.texts[TEXT_SAMPLE].at;
	sample.optimise = true;
	if (job->outline.as_optimised && expr_measure(sample.expr).weight <= MAX_OPTIMISED_WEIGHT &&
	    compile(&sample, job->dlt, &job->programs[TEXT_SAMPLE]) == -ENOMEM)
		return error_no_memory(job->error);
	return 0;
}

static int compile_marked(struct job *job, enum outline_text text)
{
	const int err = compile_text(job, job->outline.texts[text].at, &job->programs[text]);

	if (job->outline.as_optimised)
		drop_idle_loads(&job->programs[text]);
	return err;
}

static int compile_outline(struct job *job)
{
	const struct expr_size size = expr_measure(job->outline.texts[TEXT_MARKED].at);
	const int err = expr_check_size(size, job->outline.as_optimised, job->error) ?:
				compile_marked(job, TEXT_MARKED);

	if (err || !job->outline.lists.count)
		return err;
	return compile_marked(job, TEXT_REMARKED) ?: compile_sample(job);
}

static int compile_job(void *arg)
{
	struct job *job = arg;
	const char *expr = job->request.expr;
	const struct expr_size size = job->size;
	int err = 0;

	if (size.weight > LIGHT_WEIGHT)
		err = find_if_optimised(job) ?:
			      expr_outline(&job->arena, expr, &job->outline, job->error);
	if (err)
		return err;
	job->request.optimise = !job->outline.lists.count && size.weight <= MAX_OPTIMISED_WEIGHT;
	if (job->request.optimise)
		err = expr_check_size(size, job->outline.as_optimised, job->error) ?:
			      compile_text(job, expr, job->programs);
	else
		err = compile_outline(job);
	return err ?: expr_fill_outline(&job->outline, job->programs, job->code, job->error);
}

static void *run_job(void *arg)
{
	struct job *job = arg;

	job->result = arena_try(&job->arena, compile_job, job, job->error);
	return NULL;
}

/* The thread takes none of the host's signals. */
static void run_on_large_stack(struct job *job)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	err = pthread_attr_setstacksize(&attributes, STACK_BYTES)   ?:
		      pthread_attr_setsigmask_np(&attributes, &all) ?:
		      pthread_create(&thread, &attributes, run_job, job);
	pthread_attr_destroy(&attributes);
	if (err)
		job->result = error_set(job->error, KELP_ERROR_SYSTEM, -err,
					"cannot start a thread for the expression: %s",
					strerrordesc_np(err));
	else
		pthread_join(thread, NULL);
}

int expr_compile(const char *expr, int dlt, const struct kelp_options *options,
		 struct expr_code *code, struct kelp_error *error)
{
	struct job job = {
		.request = { .expr = expr ?: "",
			     .netmask = options ? options->netmask : 0,
			     .swapped = options && options->flags & KELP_EXPR_SWAPPED },
		.dlt = dlt,
		.code = code,
		.error = error,
	};

	if (strnlen(job.request.expr, MAX_EXPR_BYTES + 1) > MAX_EXPR_BYTES)
		return error_limit(error, "the expression is longer than %d MiB",
				   MAX_EXPR_BYTES >> 20);
	if (dlt < 0 || dlt > UINT16_MAX)
		return error_input(error, "%d is not a link type", dlt);
	if (expr_check_protocols(job.request.expr, error))
		return -ENOENT;
	job.size = expr_measure(job.request.expr);
	if (job.size.weight > LIGHT_WEIGHT)
		run_on_large_stack(&job);
	else
		run_job(&job);
	for (u32 i = 0; i < TEXTS; i++)
		pcap_freecode(&job.programs[i]);
	arena_release(&job.arena);
	return job.result;
}

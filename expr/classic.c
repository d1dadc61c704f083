/*
 * An expression as classic BPF, for programs other than kelp. kelp checks the text and resolves
 * its names, and libpcap compiles what is left.
 */
#include <arpa/inet.h>
#include <pcap/pcap.h>
#include <pthread.h>
#include <signal.h>

#include "base/error.h"
#include "expr/expr.h"
#include "expr/libpcap.h"
#include "expr/lower/lower.h"
#include "expr/lower/names.h"

enum {
	/* libpcap takes quadratic time, and recurses for each test. */
	MAX_PRIMITIVES = 1000,
	MAX_NODES = 8192,
	STACK_BYTES = 64 << 20,
};

struct job {
	const struct expr_request *request;
	const struct expr_text *text;
	struct expr_code *code;
	struct kelp_error *error;
	int result;
};

typedef VEC(char) char_vec;

static void append(struct compiler *c, char_vec *text, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		vec_push(&c->arena, text, bytes[i]);
}

static void append_addresses(struct compiler *c, char_vec *text, const struct syntax_node *node)
{
	const enum protocol_word protocol = node->qualifiers.protocol;
	/* A list that starts another list must not start with its parenthesis. */
	const char *before = "not not (";

	for (u32 i = 0; i < node->resolved->count; i++) {
		const struct host_address *address = &node->resolved->addresses[i];
		char number[INET6_ADDRSTRLEN];

		if (protocol != PROTO_ANY && address->is_ipv6 != (protocol == PROTO_IP6))
			continue;
		inet_ntop(address->is_ipv6 ? AF_INET6 : AF_INET, address->bytes, number,
			  sizeof(number));
		append(c, text, before, strlen(before));
		append(c, text, number, strlen(number));
		before = " or ";
	}
	append(c, text, ")", 1);
}

static const char *with_names_resolved(struct compiler *c, const struct syntax *syntax)
{
	char_vec text = { 0 };
	size_t done = 0;

	vec_for_each(node, &syntax->nodes) {
		if (!node->resolved)
			continue;
		append(c, &text, c->text->bytes + done, node->first->at - done);
		append_addresses(c, &text, node);
		done = node->first->at + node->first->size;
	}
	append(c, &text, c->text->bytes + done, c->text->size - done);
	append(c, &text, "", 1);
	return text.at;
}

static void check_fit(struct compiler *c, const struct syntax *syntax)
{
	c->word_size = 0;
	if (compiler_has_flag(c, KELP_EXPR_DEEP) || syntax->has_files ||
	    c->request.options->interface)
		compiler_stop(c, -EOPNOTSUPP,
			      "classic BPF cannot be deep, hold a list from a file, or be for an "
			      "interface");
	if (syntax->primitives > MAX_PRIMITIVES || syntax->nodes.count > MAX_NODES)
		compiler_limit(c,
			       "as classic BPF it may have up to %d primitives, and %d terms "
			       "and operators",
			       MAX_PRIMITIVES, MAX_NODES);
	vec_for_each(node, &syntax->nodes) {
		token_blame(c, node->first);
		if (node->kind == SYNTAX_WORD && node->first->value == WORD_VXLAN)
			compiler_stop(c, -EOPNOTSUPP, "classic BPF cannot be made for 'vxlan'");
	}
}

static void compile(struct compiler *c, void *arg)
{
	const struct job *job = arg;
	struct syntax syntax = parse(c, job->text);
	struct classic_program program;

	check_fit(c, &syntax);
	lower(c, &syntax, DEPTH_SHIFTING);
	program = libpcap_compile(c, c->request.dlt, with_names_resolved(c, &syntax));
	if (!bpf_validate((const struct bpf_insn *)program.insns, (int)program.count))
		compiler_stop(c, -EOPNOTSUPP, "libpcap makes invalid classic BPF of it");
	job->code->size = program.count * sizeof(*program.insns);
	job->code->bytes = calloc(job->code->size + 1, 1);
	if (!job->code->bytes)
		arena_fail(&c->arena, -ENOMEM);
	memcpy(job->code->bytes, program.insns, job->code->size);
}

static void *run_job(void *arg)
{
	struct job *job = arg;

	job->result = compiler_try(job->request, compile, job, job->error);
	return NULL;
}

/* On a thread with a large stack, which takes none of the host's signals. */
int expr_compile_classic(const struct expr_request *request, const struct expr_text *text,
			 struct expr_code *code, struct kelp_error *error)
{
	struct job job = { request, text, code, error, 0 };
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int err;

	*code = (struct expr_code){ 0 };
	sigfillset(&all);
	pthread_attr_init(&attributes);
	err = pthread_attr_setstacksize(&attributes, STACK_BYTES)   ?:
		      pthread_attr_setsigmask_np(&attributes, &all) ?:
		      pthread_create(&thread, &attributes, run_job, &job);
	pthread_attr_destroy(&attributes);
	if (err)
		return error_set(error, KELP_ERROR_SYSTEM, -err,
				 "cannot start a thread for the expression: %s",
				 strerrordesc_np(err));
	pthread_join(thread, NULL);
	return job.result;
}

#include "fuzz/oracles/expressions.h"

#include <dlfcn.h>
#include <netdb.h>
#include <netinet/ether.h>

#include "expr/emit/emit.h"
#include "expr/expr.h"
#include "expr/libpcap.h"
#include "expr/lower/lower.h"
#include "fuzz/finding.h"
#include "fuzz/oracles/socket_filter.h"
#include "fuzz/oracles/three_valued.h"
#include "sandbox/sieve.h"

enum { NETMASK = 0xffffff00, MOST_TEXT = 8192 };

/*
 * libpcap looks up any word that it takes for a name. These stand in for the C library's
 * functions in the whole process, so that it finds none.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
 */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	__typeof__(&getaddrinfo) real = (__typeof__(&getaddrinfo))dlsym(RTLD_NEXT, "getaddrinfo");
	struct addrinfo numeric = hints ? *hints : (struct addrinfo){ 0 };

	numeric.ai_flags |= AI_NUMERICHOST;
	return real(name, service, &numeric, found);
}

int getnetbyname_r(const char *name UNUSED, struct netent *entry UNUSED, char *buffer UNUSED,
		   size_t size UNUSED, struct netent **found, int *failure UNUSED)
{
	*found = NULL;
	return ENOENT;
}

int ether_hostton(const char *name UNUSED, struct ether_addr *address UNUSED)
{
	return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter) */

/* What the text holds that decides how closely the verdicts must agree. */
struct traits {
	const char *text;
	bool parses;
	bool has_names;	       /* which libpcap reads more loosely, as `host 1-2` or `port 1-2x` */
	bool has_foreign_code; /* in which a short packet makes a whole primitive unknown */
	bool is_misread;       /* by libpcap, against pcap-filter(7) */
	bool enters_geneve;
};

static bool is_word(const struct syntax_node *node, enum word word)
{
	return node->kind == SYNTAX_WORD && node->first->value == word;
}

static void find_traits(struct compiler *c, void *arg)
{
	struct traits *traits = arg;
	const struct expr_text text = { "text", traits->text, .size = strlen(traits->text) };
	struct syntax syntax = parse(c, &text);
	bool spoils_geneve = false;

	traits->parses = true;
	vec_for_each(node, &syntax.nodes) {
		const bool is_geneve = is_word(node, WORD_GENEVE);

		traits->has_names |= node->kind == SYNTAX_ID && node->first->kind == TOKEN_NAME;
		/* `byte 0 & 1` loads nothing, and `geneve` may take stale offsets from earlier
		 * words. */
		traits->is_misread |=
			(is_word(node, WORD_BYTE) && node->argument[1].kind == TOKEN_ALU) ||
			(is_geneve && spoils_geneve);
		spoils_geneve |=
			is_geneve || is_word(node, WORD_MPLS) || node->kind == SYNTAX_RELATION;
		traits->enters_geneve |= is_geneve;
	}
	lower(c, &syntax, DEPTH_SHIFTING);
	traits->has_foreign_code = c->foreign_insns;
}

static void build_one_path(struct compiler *c, void *text)
{
	const struct test *test = compiler_lower(c, text);

	emit_begin(c);
	emit_verdict(c, test);
}

static struct kelp *open_text(const struct expression_trial *trial, bool has_one_path, u32 flags,
			      struct window *window, struct kelp_error *error)
{
	const struct kelp_options options = { .flags = trial->flags | flags | KELP_IN_PROCESS,
					      .netmask = NETMASK };
	const struct expr_request request = { trial->dlt, &options, NULL };
	struct expr_text text = { "text", trial->text, .size = strlen(trial->text) };
	struct expr_code code;
	struct kelp *kelp;

	if (has_one_path ? compiler_run(&request, build_one_path, &text, &code, error) :
			   expr_compile(&request, &text, &code, error))
		return NULL;
	kelp = kelp_open(&(struct kelp_source){ .bytes = code.bytes,
						.size = code.size,
						.format = KELP_FORMAT_COMPILED },
			 &options, error);
	require(kelp, "expression: its code is refused (%s): %s", error->message, trial->text);
	if (window)
		*window = ((const struct compiled_header *)code.bytes)->window;
	free(code.bytes);
	return kelp;
}

struct reference {
	const char *text;
	struct bpf_program program;
};

/*
 * libpcap keeps the offset of an 802.11 payload in a scratch word that arithmetic before it, such
 * as radio[0], may overwrite. A test that is never run makes it claim that word first.
 */
static void ask_libpcap(struct compiler *c, void *arg)
{
	struct reference *reference = arg;
	const int dlt = c->request.dlt;
	const char *safer = arena_printf(&c->arena, "(greater 0 or ip) and (%s)", reference->text);
	struct classic_program program = libpcap_compile(c, dlt, reference->text);
	size_t size;

	if (key_of_link(dlt) == KEY_NOTHING && libpcap_accepts(c, dlt, safer))
		program = libpcap_compile(c, dlt, safer);
	size = program.count * sizeof(struct bpf_insn);
	reference->program = (struct bpf_program){ program.count, malloc(size) };
	require(reference->program.bf_insns, "out of memory");
	memcpy(reference->program.bf_insns, program.insns, size);
}

struct contest {
	const struct expression_trial *trial;
	struct traits traits;
	struct reference libpcap;
	struct kelp *kelp, *deep, *walking; /* the last has no path for plain packets */
	struct socket_trial sockets[2];	    /* the second is deep */
	struct window window;		    /* of the first */
	u8 frame[MAX_TRIAL_FRAME];
	u32 size;
	u64 compared;
};

static void make_every_cut(struct contest *t, struct kelp_packet *packets)
{
	for (u32 len = 0; len <= t->size; len++)
		packets[len] =
			(struct kelp_packet){ .data = t->frame, .len = len, .wire_len = t->size };
}

static void run_every_cut(struct contest *t, struct kelp *kelp, u32 *verdicts)
{
	struct kelp_packet packets[MAX_TRIAL_FRAME + 1];

	make_every_cut(t, packets);
	require(!kelp_run(kelp, packets, t->size + 1, verdicts), "expression: it does not run");
}

static const char *in_hex(const struct contest *t)
{
	static char text[2 * MAX_TRIAL_FRAME + 1];

	for (size_t i = 0; i < t->size; i++)
		snprintf(text + 2 * i, 3, "%02x", t->frame[i]);
	return text;
}

static void compare_with_libpcap(struct contest *t)
{
	const struct bpf_program *program = &t->libpcap.program;
	u32 verdicts[MAX_TRIAL_FRAME + 1];

	run_every_cut(t, t->kelp, verdicts);
	for (u32 len = 0; len <= t->size; len++) {
		const struct judgement j = three_valued_run(program, t->frame, len, t->size);
		const bool is_exact = j.has_all_fields ||
				      (!t->traits.has_foreign_code && !t->traits.enters_geneve);

		if (j.is_undefined || (!is_exact && !verdicts[len]))
			continue;
		/* Past a cut, libpcap's code has no offsets for what Geneve carries. */
		if (!j.has_all_fields && t->traits.enters_geneve)
			continue;
		require(verdicts[len] == (j.has_all_fields ? bpf_filter(program->bf_insns, t->frame,
									t->size, len) :
					  j.truth == IS_TRUE ? EXPR_MATCH :
							       0),
			"expression: the verdict %u is wrong on %u bytes of %s, of link type %d: %s",
			verdicts[len], len, in_hex(t), t->trial->dlt, t->trial->text);
		t->compared++;
	}
}

/* As they cross to a worker. */
static void compare_sifted(struct contest *t)
{
	static tile sifted[MAX_TRIAL_FRAME + 1][TILES + UNSIFTED_SIZE / TILE];
	static tile windows[MAX_TRIAL_FRAME + 1][TILES];
	struct kelp_packet packets[MAX_TRIAL_FRAME + 1];
	struct sieve sifting = { 0 }, spreading = { 0 };
	u32 verdicts[2][MAX_TRIAL_FRAME + 1];
	const u32 count = t->size + 1;

	sieve_make(&sifting, t->window, SIEVE_SIFTS);
	sieve_make(&spreading, t->window, SIEVE_SPREADS);
	if (!sifting.tiles)
		return;
	run_every_cut(t, t->kelp, verdicts[0]);
	make_every_cut(t, packets);
	sieve_sift(&sifting, packets, count, count, (tile *)sifted);
	sieve_spread(&spreading, packets, count, (tile *)sifted, windows);
	require(!kelp_run(t->kelp, packets, count, verdicts[1]) &&
			!memcmp(verdicts[0], verdicts[1], count * sizeof(u32)),
		"expression: sifting changes a verdict on %s, of link type %d: %s", in_hex(t),
		t->trial->dlt, t->trial->text);
}

static void compare_deep_paths(struct contest *t)
{
	u32 verdicts[2][MAX_TRIAL_FRAME + 1];

	run_every_cut(t, t->deep, verdicts[0]);
	run_every_cut(t, t->walking, verdicts[1]);
	for (u32 len = 0; len <= t->size; len++)
		require(verdicts[0][len] == verdicts[1][len],
			"expression: deep, its paths differ on %u bytes of %s, of link type %d: %s",
			len, in_hex(t), t->trial->dlt, t->trial->text);
}

static void open_deep(struct contest *t)
{
	struct kelp_error error;

	t->deep = open_text(t->trial, false, KELP_EXPR_DEEP, NULL, &error);
	t->walking =
		t->deep ? open_text(t->trial, true, KELP_EXPR_DEEP | KELP_INTERPRET, NULL, &error) :
			  NULL;
}

static struct socket_trial open_socket(const struct expression_trial *trial, u32 flags)
{
	const struct kelp_options options = socket_trial_options(trial->dlt, flags);
	const struct expr_request request = { trial->dlt, &options, NULL };
	const struct expr_text text = { "text", trial->text, .size = strlen(trial->text) };
	struct socket_trial socket = { 0 };
	struct expr_code code;

	if (!expr_compile(&request, &text, &code, NULL))
		socket = socket_trial_open(trial->text, trial->dlt, code.bytes, code.size);
	free(code.bytes);
	return socket;
}

static void check_sockets(const struct contest *t)
{
	for (size_t i = 0; i < ARRAY_SIZE(t->sockets); i++)
		for (u32 len = 0; t->sockets[i].filter.size && len <= t->size; len++)
			socket_trial_run(&t->sockets[i], t->frame, len);
}

u64 expression_try(const struct expression_trial *trial)
{
	const struct kelp_options options = { .flags = trial->flags, .netmask = NETMASK };
	const struct expr_request request = { trial->dlt, &options, NULL };
	struct contest t = { trial, { .text = trial->text }, .libpcap.text = trial->text };
	struct kelp_error error = { 0 };

	if (strlen(trial->text) > MOST_TEXT)
		return 0;
	compiler_try(&request, find_traits, &t.traits, NULL);
	compiler_try(&request, ask_libpcap, &t.libpcap, NULL);
	t.kelp = open_text(trial, false, 0, &t.window, &error);
	require(t.kelp || !t.libpcap.program.bf_insns ||
			(t.traits.has_names && error.code == -EINVAL) ||
			strstr(trial->text, "vxlan") || error.code == -E2BIG,
		"expression: on link type %d only kelp refuses it (%s): %s", trial->dlt,
		error.message, trial->text);
	if (t.traits.parses)
		open_deep(&t);
	t.sockets[0] = open_socket(trial, 0);
	t.sockets[1] = open_socket(trial, KELP_EXPR_DEEP);
	for (u32 i = 0; i < trial->frames; i++) {
		t.size = trial->make_frame(trial->context, t.frame);
		if (t.kelp && t.libpcap.program.bf_insns && !t.traits.is_misread)
			compare_with_libpcap(&t);
		if (t.kelp)
			compare_sifted(&t);
		if (t.walking)
			compare_deep_paths(&t);
		check_sockets(&t);
	}
	free(t.libpcap.program.bf_insns);
	kelp_close(t.kelp);
	kelp_close(t.deep);
	kelp_close(t.walking);
	socket_trial_close(&t.sockets[0]);
	socket_trial_close(&t.sockets[1]);
	return t.compared;
}

/*
 * One compilation: texts are parsed and lowered to trees of tests, and then code is emitted.
 * All of it runs inside arena_try(), and a failure unwinds to there.
 */
#pragma once

#include <errno.h>

#include "bytecode/compiled.h"
#include "bytecode/writer.h"
#include "expr/tree.h"

struct expr_text {
	const char *name; /* for messages */
	const char *bytes;
	size_t size;
	u32 lines_before, columns_before; /* if it is a part of what @name stands for */
};

/* An address, in network order, that a host's name stands for. */
struct host_address {
	bool is_ipv6;
	u8 bytes[16];
};

/* Stores up to @room addresses of @name, and returns how many. */
typedef u32 expr_resolver(const char *name, struct host_address *addresses, u32 room);

struct expr_request {
	int dlt;
	const struct kelp_options *options;
	expr_resolver *resolve; /* with NULL, no host has a name */
};

/* What the code loads from a packet, on any path. */
struct reads {
	struct window window;
	bool are_scattered;
};

struct table {
	const void *bytes;
	u32 offset, size;
};

/* A test that is yet to be emitted, after any @label. The rest is as for emit_test(). */
struct emission {
	const struct test *test;
	bool wanted;
	u32 yes, no, label;
};

enum depth {
	DEPTH_SHIFTING, /* as in tcpdump: one layer, which words such as `vlan` move */
	DEPTH_LAYERS,	/* a deep expression */
	DEPTH_PLAIN,	/* the same, for the packets that pass test_is_plain() */
};

struct compiler {
	struct arena arena;
	struct expr_request request;
	struct kelp_error *error;
	const struct expr_text *text; /* the one being read, or the last */
	u32 word_at, word_size;	      /* in it: what a failure blames, unless the size is 0 */

	enum depth depth;
	struct interned *interned;
	VEC(const struct resolved *) hosts;
	u32 foreign_insns; /* that libpcap has made so far */
	VEC(const struct value *) saved;
	const struct value *first_key, *first_offset; /* unless NULL, where the layers start */
	const struct value
		*removed_tag; /* on an interface: the size of the tag that Linux took off */

	struct writer w;
	VEC(struct emission) postponed;
	VEC(const struct value *) steps; /* that wait for their left operands */
	const struct hoisted *hoisted;	 /* or NULL */
	struct reads reads;
	VEC(struct table) tables;
	u32 layer_loops, table_bytes, stack_bytes, ring_bytes;
	s16 saved_slots, layer_slots;
	bool saved_are_known;

	const struct sock_filter *socket_filter; /* with KELP_EXPR_SOCKET */
	u32 socket_insns;

	struct lookups *lookups; /* for expr/lookup/ and expr/lists/ to keep what they like */
};

/* Ends the compilation, with the text's name and any word's position before the message. */
_Noreturn void compiler_stop(struct compiler *c, int code, const char *format, ...)
	PRINTF_LIKE(3, 4);

#define compiler_fail(c, ...) compiler_stop(c, -EINVAL, __VA_ARGS__)
#define compiler_limit(c, ...) compiler_stop(c, -E2BIG, __VA_ARGS__)

/* Calls @run in a new compiler. */
int compiler_try(const struct expr_request *request, void (*run)(struct compiler *, void *),
		 void *context, struct kelp_error *error);

/* A source of FORMAT_COMPILED, for the caller to free. */
struct expr_code {
	void *bytes;
	size_t size;
};

/* @build lowers its texts, calls emit_begin() and emits code that exits on every path. */
int compiler_run(const struct expr_request *request, void (*build)(struct compiler *, void *),
		 void *context, struct expr_code *code, struct kelp_error *error);

struct build_steps {
	/* Lowers all texts. With KELP_EXPR_SOCKET it returns the test that any of them matches. */
	const struct test *(*lower)(struct compiler *c, void *context);
	void (*emit)(struct compiler *c, void *context); /* code that exits on every path */
	bool may_repeat; /* for a deep expression, which is then faster on plain packets */
};

/* Takes the steps, with emit_begin() between them. */
void compiler_build(struct compiler *c, const struct build_steps *steps, void *context);

/* Parses and lowers one expression. Each starts with offsets that no word has shifted. */
const struct test *compiler_lower(struct compiler *c, const struct expr_text *text);

static inline bool compiler_has_flag(const struct compiler *c, enum kelp_flags flag)
{
	return c->request.options->flags & flag;
}

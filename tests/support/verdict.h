/* Verifier tests as tables: assembly text beside the verdict that it must get. */
#pragma once

#include "verifier/verifier.h"

struct verdict_case {
	const char *name;
	enum kelp_type type;
	const char *why; /* part of the refusal's first line; NULL if it must be accepted */
	u32 insn;	 /* that is refused */
	const char *text;
	bool makes_up_addresses;
};

#define ACCEPT(name, type, text) { #name, KELP_TYPE_##type, NULL, 0, text, false }
#define MAKE_UP(name, type, text) { #name, KELP_TYPE_##type, NULL, 0, text, true }
#define REFUSE(name, type, insn, why, text) { #name, KELP_TYPE_##type, why, insn, text, false }

/* Two cases that differ in one piece of text, which is @safe or @unsafe. */
#define RULE(name, type, before, safe, unsafe, after, insn, why) \
	ACCEPT(name##_kept, type, before safe after),            \
		REFUSE(name##_broken, type, insn, why, before unsafe after)

/* Likewise, where the second would show a real address, and so must get made-up ones. */
#define ADDRESS_RULE(name, type, before, safe, unsafe, after) \
	ACCEPT(name##_kept, type, before safe after),         \
		MAKE_UP(name##_broken, type, before unsafe after)

/* Runs each case as a cmocka test. */
int run_verdict_cases(const struct verdict_case *cases, size_t count);

struct verified {
	struct object object;
	struct facts facts;
	struct kelp_error error;
	int result;
};

void verify_text(struct verified *verified, enum kelp_type type, const char *text,
		 const struct verify_options *options);
void verified_release(struct verified *verified);

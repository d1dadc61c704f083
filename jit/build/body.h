/*
 * jit/build/: a verified function to IR, and that to a function of its own. It builds on
 * ir/ alone. Each step leaves an IR on which cfg_analyse() is up to date.
 */
#pragma once

#include "jit/build/feedback.h"
#include "jit/build/tables.h"
#include "jit/ir/ir.h"
#include "runtime/instance.h"

/* One function of a verified program, and the instance that it is compiled for. */
struct subject {
	const struct facts *facts;
	struct instance *instance;
	struct jit_tables *tables; /* of the code that is being made */
	struct feedback feedback;
	bool *relies_on;		 /* as feedback.maps */
	bool is_tail_target;		 /* or is otherwise entered as one */
	const struct frame_facts *frame; /* the entry, or one that is called */
	const bool *is_called;		 /* as facts->shared */
	bool leaves_calls; /* a body for lanes: where it would call, it returns LEFT_TO_SCALAR */
};

/* A program that gives this verdict itself is only slower. */
enum { LEFT_TO_SCALAR = INT32_MAX };

const bool *choose_calls(struct arena *arena, const struct facts *facts, bool calls_all);

/*
 * The *body*: what the program does with one packet, with one return. Gives the
 * most fuel that it can lose if nothing runs twice.
 */
u64 build_body(struct ir *ir, const struct subject *subject);

/*
 * Turns the body into a whole function: the batch loop, or one that is called for a packet.
 * The loop of a body that @is_large heeds pauses, and none that lanes call does. Leaves dead nodes
 * and needless blocks. Returns false if it has made a loop that ignores pauses.
 */
bool wrap_body(struct ir *ir, const struct subject *subject, bool is_large);

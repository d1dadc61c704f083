/* What the oracles share during one trial. */
#pragma once

#include "fuzz/finding.h"
#include "fuzz/oracles/cost.h"
#include "fuzz/oracles/trial.h"
#include "runtime/instance.h"
#include "tests/support/random.h"
#include "verifier/verifier.h"

enum { MAX_PROGRAMS = 6 }; /* of an object; the others are left out */

struct claims;

/* An object whose programs have been to the verifier. */
struct trial {
	struct trial_settings settings;
	struct object object;
	struct facts facts[MAX_PROGRAMS]; /* by entry; without a program if not accepted */
	struct facts promised;		  /* of the one on trial, given settings.length */
	const struct facts *subject;	  /* the one on trial */
	struct claims *claims;
	u32 guard_count; /* in all of them */
};

/* agreement.c: runs the subject in every engine. Returns the traits that this shows. */
u32 check_agreement(struct trial *trial);

/* sleep.c: runs a flow program to its end on each packet. compiled->call may be NULL. */
void run_sleeper(struct instance *instance, const struct tail_target *compiled,
		 struct kelp_packet *packets, size_t n, u32 *verdicts);
u64 context_after_sleep(struct instance *instance, u32 verdict);

/* secrets.c: from here on, kelp's secrets follow from @seed. */
void secrets_restart(u64 seed);

/* reports.c: checks the texts that kelp writes about the object, or about one program of it. */
void check_inspection(struct object *object);
void check_reports(const struct program *program, const struct verify_options *options,
		   int verdict);

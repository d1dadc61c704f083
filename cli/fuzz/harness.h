/*
 * The program with what it is judged by. Every trial starts from the state of the open, so it gives
 * what `kelp run` gives for the same packets.
 *
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include "cli/fuzz/subject.h"

/* As many instructions as Linux would verify. A loop that never ends then costs milliseconds. */
enum { FUZZING_FUEL = 1000000 };

/*	     name, as --ignore takes it and as files are named */
#define FINDING_KINDS(KIND)              \
	KIND(ABORT, "abort")             \
	KIND(FUEL, "fuel")               \
	KIND(GUARD, "guard")             \
	KIND(HEAP, "heap")               \
	KIND(WAKING, "waking")           \
	KIND(CHECKSUM, "checksum")       \
	KIND(REACHED, "reached")         \
	KIND(VERDICTS, "other-verdict")  \
	KIND(BYTES, "other-bytes")       \
	KIND(EVENTS, "other-events")     \
	KIND(NOT_DROPPED, "not-dropped") \
	KIND(DROPPED, "dropped")

#define AS_FINDING_KIND(name, text) FOUND_##name,
enum finding_kind { FINDING_KINDS(AS_FINDING_KIND) FINDING_KIND_COUNT };

extern const char *const finding_kind_names[FINDING_KIND_COUNT];

enum subject_role { PROGRAM, OTHER_VERSION, EXPRESSION, ROLE_COUNT };

enum { NO_PACKET = MAX_PACKETS };

/* Something wrong in the last trial. */
struct symptom {
	enum finding_kind kind;
	u32 packet;			/* its place among the arrivals, or NO_PACKET */
	u32 outcome;			/* of that packet, as kelp_outcomes() numbers them */
	const char *details[2];		/* static, or NULL */
	const struct kelp_place *place; /* NULL until it is known, or if there is none */
};

enum { MAX_SYMPTOMS = 32 };

struct symptoms {
	u32 count;
	struct symptom of[MAX_SYMPTOMS];
};

/* What makes two symptoms one finding. It is safe as a file's name. */
struct finding_name {
	char text[160];
};

struct harness {
	const struct args *args;
	struct subject subjects[ROLE_COUNT];
	u32 ignored; /* a bit for each enum finding_kind */
	u32 least_len;
	bool *is_goal;	  /* by place */
	u64 *guard_stops; /* by guard, at the last look */
	u32 guard_count;
	struct kelp_guard last_guard;
	struct kelp_place guard_place; /* the same as a place */
	u64 failed_wakings;
	struct arrivals arrivals;
	bool has_failed_waking; /* in the last trial */
};

#define for_each_subject(subject, harness)                          \
	for (__auto_type subject = &(harness)->subjects[0];         \
	     subject < (harness)->subjects + ROLE_COUNT; subject++) \
		if (subject->kelp)

/* harness.c. It prepares a zeroed @harness, which is to be closed even if that fails. */
int harness_open(struct harness *harness, const struct args *args);
void harness_close(struct harness *harness);

/* The @sequence must be within its limits, and last as long as the results are used. */
int harness_try(struct harness *harness, const struct sequence *sequence);

/* Sets has_failed_waking, for all runs since the last call. */
int harness_count_wakings(struct harness *harness);

/* Whether a packet of the last trial got one of the @statuses, which have a bit each. */
bool harness_has_status(const struct harness *harness, u32 statuses);
#define ANY_FAILURE (~(u32)BIT(KELP_STATUS_OK))

/* symptoms.c: of each kind the first, and every line that was reached. */
void symptoms_find(const struct harness *harness, struct symptoms *symptoms);

/* blame.c. This finds its place by running the packets again, which spoils the trial's results. */
int symptom_blame(struct harness *harness, struct symptom *symptom);
struct finding_name symptom_name(const struct symptom *symptom);

/* Saves that where it can: true if every place that might be blamed gives a name that is known. */
bool symptom_is_known(const struct harness *harness, const struct symptom *symptom,
		      bool (*is_known)(const void *context, const struct finding_name *name),
		      const void *context);

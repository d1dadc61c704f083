/* Saved state that is damaged, foreign or forged is refused, and changes nothing. */
#include <errno.h>

#include "api/envelope.h"
#include "tests/saved/states.h"
#include "tests/support/handles.h"

enum { OPENING_WORDS = 4, WORDS_AFTER_FRAMES = 3 };

static const struct kelp_options in_process = { .flags = KELP_IN_PROCESS };

static void assert_refused(struct kelp *kelp, struct kelp_buffer state, int code, const char *why)
{
	const struct kelp_buffer before = saved_by(kelp);

	assert_int_equal(kelp_restore_bytes(&kelp, 1, state.data, state.size), code);
	assert_contains(kelp_last_error(kelp)->message, why);
	assert_holds(kelp, before);
	free(before.data);
}

static struct kelp_buffer history_of(const struct stateful *subject, struct kelp_options options)
{
	struct kelp *kelp = open_filled(subject, options);
	struct kelp_buffer state;

	give_history(kelp, 1, 60);
	state = saved_by(kelp);
	kelp_close(kelp);
	return state;
}

static void any_damage_is_found(void **state UNUSED)
{
	struct kelp *kelp = open_filled(SLEEPS, in_process);
	struct kelp_buffer saved = history_of(SLEEPS, in_process);
	const struct kelp_buffer before = saved_by(kelp);

	for (size_t at = 0; at < saved.size; at += at < 64 || at + 64 > saved.size ? 1 : 7) {
		const bool is_version = at / sizeof(u64) == 1;

		saved.data[at] = (char)(saved.data[at] ^ BIT(at % 8));
		assert_int_equal(kelp_restore_bytes(&kelp, 1, saved.data, saved.size),
				 is_version ? -EOPNOTSUPP : -EBADMSG);
		saved.data[at] = (char)(saved.data[at] ^ BIT(at % 8));
		assert_int_equal(kelp_restore_bytes(&kelp, 1, saved.data, at), -EBADMSG);
	}
	assert_holds(kelp, before);
	assert_refused(kelp, (struct kelp_buffer){ saved.data, 0 }, -EBADMSG, "is empty");
	assert_refused(kelp, (struct kelp_buffer){ saved.data, 100 }, -EBADMSG,
		       "cut off after 100");
	assert_refused(kelp, (struct kelp_buffer){ saved.data, saved.size + 1 }, -EBADMSG,
		       "length");
	assert_refused(kelp, (struct kelp_buffer){ "{}", 2 }, -EBADMSG, "not state that kelp");
	memmove(saved.data + 1, saved.data, saved.size); /* over its NUL */
	must(kelp, kelp_restore_bytes(&kelp, 1, saved.data + 1, saved.size));
	free(saved.data);
	free(before.data);
	kelp_close(kelp);
}

static void assert_foreign(struct stateful subject, struct kelp_options options, int code,
			   const char *why)
{
	const struct kelp_buffer saved = history_of(SLEEPS, in_process);
	struct kelp *kelp = open_filled(&subject, options);

	give_history(kelp, 2, 10);
	assert_refused(kelp, saved, code, why);
	free(saved.data);
	kelp_close(kelp);
}

static void state_of_another_program_is_refused(void **state UNUSED)
{
	const u64 number = 3;
	const struct kelp_setting constant = { "multiplier", &number, sizeof(number) };
	const struct kelp_setting size = { "hash", NULL, 9 };
	struct stateful other = *SLEEPS;

	assert_foreign(other, (struct kelp_options){ .settings = &constant, .setting_count = 1 },
		       -ESTALE, "other constants in '.rodata'");
	assert_foreign(other, (struct kelp_options){ .settings = &size, .setting_count = 1 },
		       -ESTALE, "8 entries in map 'hash', not 9");
	assert_foreign(other, (struct kelp_options){ .cpus = 2 }, -ESTALE, "for 1 CPUs, not 2");
	other.program = "sleeps_with_addresses";
	assert_foreign(other, in_process, -ESTALE, "by other code");
}

static void state_past_a_limit_is_refused(void **state UNUSED)
{
	struct stateful small = *SLEEPS;

	small.flow_limit = 2;
	assert_foreign(small, (struct kelp_options){ 0 }, -E2BIG, "the limit is 2");
	small.heap_limit = 2048;
	assert_foreign(small, in_process, -E2BIG, "the limit is 2048");
}

/* The file's flows are counted only after its inner maps have been made. */
static void a_refusal_leaves_no_inner_map_behind(void **state UNUSED)
{
	const struct kelp_buffer saved = history_of(SLEEPS, in_process);
	struct stateful small = *SLEEPS;
	struct kelp *kelp;

	small.flow_limit = 2;
	kelp = open_empty(&small, (struct kelp_options){ 0 });
	assert_refused(kelp, saved, -E2BIG, "the limit is 2");
	must(kelp, small.fill(kelp));
	free(saved.data);
	kelp_close(kelp);
}

/* Gives the @state a right checksum, with @added on the word that lies @back before its last. */
static struct kelp_buffer forged(struct kelp_buffer state, size_t back, u64 added)
{
	u64 *const words = (u64 *)state.data + OPENING_WORDS;
	const size_t count = state.size / sizeof(u64) - OPENING_WORDS - 1;
	struct log log;

	log_open(&log);
	words[count - 1 - back] += added;
	envelope_write((struct parts){ &(struct span){ words, count * sizeof(u64) }, 1 }, log.file);
	words[count - 1 - back] -= added;
	log_close(&log);
	return (struct kelp_buffer){ log.text, log.size };
}

/* A program, and two numbers to add to the last word of its frame. The protocol is 6. */
struct forgery {
	const char *before, *after; /* the sleep */
	u64 harmless, harmful;
};

#define IN_CELL "*(u32 *)(r10 - 4) = 1\nr2 = r10\nr2 += -4\nr1 = cells ll\ncall map_lookup_elem\n"
#define NEW(class) "r1 = " #class " ll\ncall kelp_new_object\nif r0 == 0 goto end\n"
#define BYTES \
	"r1 = 16\ncall kelp_new_bytes\nif r0 == 0 goto end\nr1 = r0\nr2 = 4\nr3 = 8\ncall kelp_bytes_at\n"

static const struct forgery forgeries[] = {
	/* A bound, and a bit that is known. */
	{ "call kelp_protocol\nr6 = r0\nif r6 > 7 goto end\n",
	  IN_CELL "r6 += r0\nr0 = *(u8 *)(r6 + 8)\n", 1, 2 },
	{ "call kelp_protocol\nr6 = r0\nr6 &= 14\n", "r0 = r6\n", 2, 1 },
	/* A link: only one of the two is tested after the sleep. */
	{ "call kelp_protocol\nr6 = r0\nr7 = r0\n",
	  "if r6 > 7 goto end\nr7 += r10\nr0 = *(u8 *)(r7 - 8)\n", 0, 1 },
	/* Pointers to the stack, to an array's value, and to a map. */
	{ "r6 = r10\nr6 += -8\n", "r0 = *(u64 *)(r6 + 0)\n", 0, 8 },
	{ IN_CELL "r6 = r0\n", "r0 = *(u64 *)(r6 + 8)\n", 16, 8 },
	{ IN_CELL "r6 = r0\n", "r0 = *(u64 *)(r6 + 8)\n", -16ULL, 32 },
	{ "r6 = cells ll\n", "r1 = r6\nr2 = r10\nr2 += -4\ncall map_lookup_elem\nr0 = 0\n", 0, 8 },
	/* References: into an object, to one of another class, to an integer, and to the frame. */
	{ NEW(large) "r6 = r0\n", "r0 = *(u64 *)(r6 + 24)\n", 0, 8 },
	{ NEW(small) "r6 = r0\n" NEW(large) "r7 = r0\n" NEW(large) "r8 = r0\n",
	  "r0 = *(u64 *)(r6 + 0)\nr0 = *(u64 *)(r7 + 0)\nr0 = *(u64 *)(r8 + 24)\n", -40ULL,
	  -56ULL },
	{ NEW(large) "r6 = r0\n", "r0 = *(u64 *)(r6 + 24)\n", 0, 1 },
	{ "r1 = 4\ncall kelp_new_array\nif r0 == 0 goto end\nr6 = r0\n",
	  "r1 = r6\ncall kelp_array_length\n", 0, 40 },
	/* A pointer into an array of bytes. */
	{ BYTES "r6 = r0\nif r6 == 0 goto end\n", "r0 = *(u64 *)(r6 + 0)\n", 4, 5 },
};

static struct kelp *open_sleeper(const struct forgery *forgery, u32 flags)
{
	char text[1024];

	snprintf(
		text, sizeof(text),
		".map cells, array, key=4, value=16, entries=3\n.class small, 8\n.class large, 32\n"
		".section kelp/flow\n.globl sleeper\nsleeper:\n"
		"%sr1 = 2\ncall kelp_next\n%sexit\nend:\nr0 = 1\nexit\n",
		forgery->before, forgery->after);
	return must_open(assembly_source(text), &(struct kelp_options){ .flags = flags });
}

static void run_one_packet(struct kelp *kelp)
{
	u8 bytes[MAX_FRAME_HEADERS];
	struct kelp_packet packet = frame_make(bytes, &(struct segment){ .flags = TH_ACK });
	u32 verdict;

	must(kelp, kelp_run(kelp, &packet, 1, &verdict));
	assert_int_equal(packet.status, KELP_STATUS_OK);
}

static void frames_must_lie_within_the_proof(void **state UNUSED)
{
	for (size_t i = 0; i < ARRAY_SIZE(forgeries); i++) {
		const struct forgery *forgery = &forgeries[i];
		struct kelp *kelp = open_sleeper(forgery, i % 2 ? KELP_IN_PROCESS : 0);
		struct kelp_buffer saved, harmless, harmful;

		run_one_packet(kelp);
		saved = saved_by(kelp);
		harmless = forged(saved, WORDS_AFTER_FRAMES, forgery->harmless);
		harmful = forged(saved, WORDS_AFTER_FRAMES, forgery->harmful);
		assert_refused(kelp, harmful, -EBADMSG, "damaged: a ");
		must(kelp, kelp_restore_bytes(&kelp, 1, harmless.data, harmless.size));
		assert_holds(kelp, harmless);
		run_one_packet(kelp);
		free(saved.data);
		free(harmless.data);
		free(harmful.data);
		kelp_close(kelp);
	}
}

/* Each worker has its maps, heap and stack at addresses of its own. */
static void no_address_reaches_the_file(void **state UNUSED)
{
	for (const struct stateful *subject = statefuls; subject < statefuls + STATEFUL_COUNT;
	     subject++) {
		const struct kelp_buffer one = history_of(subject, (struct kelp_options){ 0 });
		const struct kelp_buffer other = history_of(subject, in_process);

		assert_int_equal(one.size, other.size);
		assert_memory_equal(one.data, other.data, one.size);
		free(one.data);
		free(other.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_damage_is_found),
		cmocka_unit_test(state_of_another_program_is_refused),
		cmocka_unit_test(state_past_a_limit_is_refused),
		cmocka_unit_test(a_refusal_leaves_no_inner_map_behind),
		cmocka_unit_test(frames_must_lie_within_the_proof),
		cmocka_unit_test(no_address_reaches_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Sets of strings through kelp.h, in each engine and in the sandbox. */
#include <errno.h>
#include <linux/bpf.h>

#include "tests/support/heap_modes.h"
#include "tests/support/random.h"
#include "tests/support/segments.h"
#include "tests/support/string_model.h"

#include "tests/progs/strings.h"

static struct kelp *open_program(const char *name, u32 flags)
{
	return must_open((struct kelp_source){ .name = TEST_PROG("strings") },
			 &(struct kelp_options){ .flags = flags, .program = name });
}

static int put(struct kelp *kelp, const char *set, const char *text, u32 value)
{
	struct kelp_string key;

	memset(&key, '?', sizeof(key));
	key.length = (u8)strlen(text);
	memcpy(key.text, text, key.length);
	return kelp_map_update(kelp, set, &key, strcmp(set, "tiny") ? sizeof(key) : 4, &value,
			       sizeof(value));
}

static u32 run_packet(struct kelp *kelp, void *bytes, size_t size)
{
	struct kelp_packet packet = { .data = bytes, .len = size, .wire_len = size };
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	return verdict;
}

static u32 run_piece(struct kelp *kelp, struct piece_header header, const void *text, size_t size)
{
	u8 bytes[sizeof(header) + MOST_PIECE];

	memcpy(mempcpy(bytes, &header, sizeof(header)), text, size);
	return run_packet(kelp, bytes, sizeof(header) + size);
}

static u32 run_text(struct kelp *kelp, bool ignores_case, const char *text)
{
	return run_piece(kelp, (struct piece_header){ .ignores_case = ignores_case }, text,
			 strlen(text));
}

static void the_first_end_wins_and_then_the_longest(void **state UNUSED)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_program("find_all", *mode);

		assert_int_equal(run_text(kelp, false, "nothing to find"), 0);
		assert_int_equal(put(kelp, "exact", "he", 1), 0);
		assert_int_equal(put(kelp, "exact", "she", 2), 0);
		assert_int_equal(put(kelp, "exact", "ushers", 3), 0);
		assert_int_equal(run_text(kelp, false, "ushers"),
				 FOLD_MATCH(FOLD_MATCH(0U, 4, 3, 2), 6, 6, 3));
		assert_int_equal(run_text(kelp, false, ". s"), 0);
		assert_int_equal(run_text(kelp, false, ""), 0);
		assert_int_equal(run_text(kelp, false, "h"), 0);
		assert_int_equal(run_text(kelp, false, "e HE s"), FOLD_MATCH(0U, 1, 3, 2));
		assert_int_equal(
			run_piece(kelp, (struct piece_header){ .follows_gap = true }, "he", 2),
			FOLD_MATCH(0U, 2, 2, 1));
		kelp_close(kelp);
	}
}

static void a_set_is_a_map_whose_changes_hold_at_once(void **state UNUSED)
{
	const struct kelp_string shout = { 4, "KELP!" }, quiet = { 4, "kelp" };

	for_each_mode(mode) {
		struct kelp *kelp = open_program("find_all", *mode), *next;
		struct kelp_string keys[2];
		u32 values[2];
		struct kelp_elements read = { keys, values, sizeof(*keys), sizeof(*values), 2 };

		assert_int_equal(put(kelp, "any_case", "", 1), -EINVAL);
		assert_int_equal(put(kelp, "any_case", "Kelp", 1), 0);
		assert_int_equal(run_text(kelp, true, "kElP"), FOLD_MATCH(0U, 4, 4, 1));
		assert_int_equal(put(kelp, "any_case", "KELP", 2), 0);
		assert_int_equal(run_text(kelp, true, "kElP"), FOLD_MATCH(0U, 4, 4, 2));
		assert_int_equal(kelp_map_read(kelp, "any_case", &(u64){ 0 }, &read), 0);
		assert_int_equal(read.count, 1);
		assert_memory_equal(keys, &quiet, sizeof(quiet));
		assert_int_equal(kelp_map_write(kelp, "any_case", &read, KELP_UPDATE_NEW), -EEXIST);

		next = open_program("find_all", *mode);
		assert_int_equal(kelp_take_over(next, kelp, NULL), 0);
		assert_int_equal(run_text(next, true, "kElP"), FOLD_MATCH(0U, 4, 4, 2));
		assert_int_equal(kelp_map_delete(next, "any_case", &shout, sizeof(shout)), 0);
		assert_int_equal(kelp_map_delete(next, "any_case", &shout, sizeof(shout)), -ENOENT);
		assert_int_equal(run_text(next, true, "kelp"), 0);
		kelp_close(next);
		kelp_close(kelp);
	}
}

static void a_short_key_bounds_the_strings(void **state UNUSED)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_program("first_of_eight", *mode);
		char frame[60] = "ethernet head.a.b.xyz.";

		assert_int_equal(put(kelp, "tiny", "four", 1), -EINVAL);
		assert_int_equal(put(kelp, "tiny", "xyz", 7), 0);
		assert_int_equal(run_packet(kelp, frame, sizeof(frame)), 7);
		for (int digit = '1'; digit <= '8'; digit++)
			assert_int_equal(put(kelp, "tiny", (char[]){ (char)digit, 0 }, 1),
					 digit < '8' ? 0 : -E2BIG);
		kelp_close(kelp);
	}
}

static void each_flow_has_a_search_of_its_own(void **state UNUSED)
{
	static const char letters[] = "kekexlp"; /* the flows take turns */

	for_each_mode(mode) {
		struct kelp *kelp = open_program("spell", *mode);
		struct packet_list list = { 0 };
		u32 verdicts[sizeof(letters)];

		assert_int_equal(put(kelp, "exact", "eel", 1), 0);
		assert_int_equal(put(kelp, "exact", "ke", 1), 0);
		for (u32 i = 0; letters[i]; i++) {
			char payload[32];

			memset(payload, letters[i], sizeof(payload));
			packets_add(&list, (struct segment){ .flow = i % 2,
							     .is_udp = true,
							     .payload = payload,
							     .size = sizeof(payload) });
		}
		assert_int_equal(kelp_run(kelp, list.packets, list.count, verdicts), 0);
		for (u32 i = 0; i < list.count; i++)
			assert_int_equal(verdicts[i], i == 5 ? XDP_DROP : XDP_PASS);
		packets_release(&list);
		kelp_close(kelp);
	}
}

static void compare_with_model(struct kelp *kelp, const struct string_model *model,
			       struct random *random)
{
	struct piece_header header = { .ignores_case = model->ignores_case, .follows_gap = true };

	for (u32 at = 0, size; at < model->text_size; at += size) {
		u32 expected = 0;

		size = string_model_cut(model, at, random);
		for (u32 end = 1; end <= size; end++) {
			const struct kelp_string *found = string_model_find(model, at + end);

			if (found)
				expected = FOLD_MATCH(expected, end, found->length,
						      (u32)(found - model->strings));
		}
		header.place = random_below(random, PIECE_PLACES);
		assert_int_equal(run_piece(kelp, header, model->text + at, size), expected);
		header.follows_gap = false;
	}
}

static void random_sets_agree_with_a_naive_search(void **state UNUSED)
{
	static struct string_model model;
	struct random random = { 1 };

	for_each_mode(mode) {
		struct kelp *kelp = open_program("find_all", *mode);

		for (u32 round = 0; round < 30; round++) {
			const char *set;

			string_model_make(&model, &random);
			set = model.ignores_case ? "any_case" : "exact";
			for (u32 i = 0; i < model.count; i++)
				assert_int_equal(kelp_map_update(kelp, set, &model.strings[i],
								 sizeof(*model.strings), &i,
								 sizeof(i)),
						 0);
			compare_with_model(kelp, &model, &random);
			for (u32 i = 0; i < model.count; i++)
				assert_int_equal(kelp_map_delete(kelp, set, &model.strings[i],
								 sizeof(*model.strings)),
						 0);
		}
		kelp_close(kelp);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_end_wins_and_then_the_longest),
		cmocka_unit_test(a_set_is_a_map_whose_changes_hold_at_once),
		cmocka_unit_test(a_short_key_bounds_the_strings),
		cmocka_unit_test(each_flow_has_a_search_of_its_own),
		cmocka_unit_test(random_sets_agree_with_a_naive_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Saved state, true and forged. Packets that are cut by saves must give the results of one run.
 * Then words of the state are changed, behind a right checksum. If that is refused, nothing may
 * have changed. If not, the heap must be whole, the proof must hold, and the engines must agree.
 *
 * `saved` has programs with every kind of state. `frozen` has generated ones, for their frames.
 */
#include "api/envelope.h"
#include "api/handle.h"
#include "fuzz/choices.h"
#include "fuzz/generator/generate.h"
#include "fuzz/oracles/oracles.h"
#include "fuzz/oracles/waking.h"
#include "fuzz/targets/targets.h"
#include "fuzz/text.h"
#include "runtime/flows/flows.h"
#include "tests/support/stateful.h"

enum { FUEL = 50000, FORGERIES = 8, LATER_PACKETS = 24 };

/* The words before the first part and after the last; those after the last frame of a part. */
enum { OPENING_WORDS = 4, CLOSING_WORDS = 1, WORDS_AFTER_FRAMES = 3 };

struct pair {
	struct kelp *compiled, *watched;
	struct kelp_buffer start;
	u32 map_total;
	bool has_one_flow;
};

#define must(kelp, call) require(!(call), "saved: %s", kelp_last_error(kelp)->message)

static struct kelp_buffer save(struct kelp *kelp)
{
	struct kelp_buffer state;

	must(kelp, kelp_save_bytes(&kelp, 1, &state));
	return state;
}

static int restore(struct kelp *kelp, struct kelp_buffer state)
{
	return kelp_restore_bytes(&kelp, 1, state.data, state.size);
}

static void move_state(struct kelp *to, struct kelp *from)
{
	const struct kelp_buffer state = save(from);

	must(to, restore(to, state));
	free(state.data);
}

static void talk(const struct pair *pair, struct kelp *kelp, struct conversations *said, FILE *log)
{
	struct segment segment = conversations_next(said);

	if (pair->has_one_flow)
		segment = (struct segment){ .is_udp = true,
					    .payload = segment.payload,
					    .size = segment.size };
	must(kelp, stateful_run(kelp, &segment, log));
}

static void check_heap(struct kelp *kelp)
{
	struct heap *heap = kelp->engine.instance->heap;
	const char *fault = heap ? heap_verify(heap, (struct roots){ 0 }) : NULL;

	require(!fault, "heap: %s", fault);
}

static void require_same(struct text logs[2], const char *what)
{
	fflush(logs[0].stream);
	fflush(logs[1].stream);
	require(!strcmp(logs[0].bytes, logs[1].bytes), "saved: %s:\n%s\nagainst\n%s", what,
		logs[0].bytes, logs[1].bytes);
	text_free(&logs[0]);
	text_free(&logs[1]);
}

/* Gives the state after the packets. */
static struct kelp_buffer check_cuts(struct pair *pair, struct conversations *said, u32 packets)
{
	struct kelp *kelp = pair->compiled, *other = pair->watched;
	struct conversations again = *said;
	struct random cuts = { ~said->random.state };
	struct text logs[2];

	must(kelp, restore(kelp, pair->start));
	text_open(&logs[0]);
	text_open(&logs[1]);
	for (u32 i = 0; i < packets; i++)
		talk(pair, kelp, &again, logs[0].stream);
	must(kelp, stateful_dump(kelp, logs[0].stream) ?: restore(kelp, pair->start));
	for (u32 i = 0; i < packets; i++) {
		talk(pair, kelp, said, logs[1].stream);
		if (random_below(&cuts, packets) < 6) {
			move_state(other, kelp);
			SWAP(kelp, other);
		}
	}
	must(kelp, stateful_dump(kelp, logs[1].stream));
	require_same(logs, "a cut changes the results");
	return save(kelp);
}

/* Packets that follow a mark at @state do the same again after a rewind. */
static void check_rewind(const struct pair *pair, struct kelp_buffer state,
			 struct conversations said, u32 packets)
{
	struct kelp *kelp = pair->compiled;
	struct text logs[2];

	must(kelp, restore(kelp, state) ?: kelp_mark(kelp));
	for (size_t i = 0; i < ARRAY_SIZE(logs); i++) {
		struct conversations again = said;

		text_open(&logs[i]);
		for (u32 packet = 0; packet < packets; packet++)
			talk(pair, kelp, &again, logs[i].stream);
		must(kelp, stateful_dump(kelp, logs[i].stream) ?: kelp_rewind(kelp));
		check_heap(kelp);
	}
	require_same(logs, "a rewind changes the results");
}

static void change_word(u64 *words, size_t count, size_t at, struct choices *choices)
{
	switch (choose_below(choices, 8)) {
	case 0:
		words[at] ^= BIT(choose_below(choices, 64));
		break;
	case 1:
		words[at] = choose_number(choices);
		break;
	case 2:
		words[at] = words[choose_below(choices, count)];
		break;
	case 3:
		words[at] = words[at + choose_below(choices, MIN(16, count - at))];
		break;
	case 4:
		words[at] += (choose_below(choices, 32) - 16ULL) << 32;
		break;
	case 5:
		words[at] += (choose_below(choices, 32) - 16ULL) * sizeof(u64);
		break;
	default:
		words[at] += choose_below(choices, 32) - 16ULL;
	}
}

/* Flows come last, so the end gets more than its share. Zeros, which are plenty, get less. */
static size_t choose_word(const struct pair *pair, const u64 *words, size_t count,
			  struct choices *choices)
{
	const struct flows *flows = pair->watched->engine.instance->flows;
	const u64 frame =
		pair->has_one_flow && flows->table.count ? flows->table.records[1].state : 0;
	size_t at;

	if (frame && !is_small_int(frame))
		return count - WORDS_AFTER_FRAMES - 1 -
		       choose_below(choices, flows_sleep_site(flows, frame)->words.count + 1);
	at = count - 1 - choose_below(choices, choose_rarely(choices, 2) ? MIN(count, 200) : count);
	while (at && !words[at] && !choose_rarely(choices, 32))
		at--;
	return at;
}

static struct kelp_buffer forge(const struct pair *pair, struct kelp_buffer state,
				struct choices *choices)
{
	const size_t count = state.size / sizeof(u64) - OPENING_WORDS - CLOSING_WORDS;
	struct span part = { malloc(count * sizeof(u64)), count * sizeof(u64) };
	u64 *words = (u64 *)part.bytes;
	struct text forged;

	require(words, "out of memory");
	memcpy(words, (u64 *)state.data + OPENING_WORDS, part.size);
	do
		change_word(words, count, choose_word(pair, words, count, choices), choices);
	while (choose_rarely(choices, 4));
	if (choose_rarely(choices, 64))
		part.size = choose_below(choices, count) * sizeof(u64);
	envelope_write((struct parts){ &part, 1 }, text_open(&forged));
	fclose(forged.stream);
	free(words);
	return (struct kelp_buffer){ forged.bytes, forged.size };
}

static void go_on(const struct pair *pair, struct kelp *kelp, struct conversations said, FILE *log)
{
	struct kelp_buffer heap;

	check_heap(kelp);
	for (u32 i = 0; i < (pair->has_one_flow ? 2 : LATER_PACKETS); i++)
		talk(pair, kelp, &said, log);
	check_heap(kelp);
	must(kelp, stateful_dump(kelp, log) ?: kelp_snapshot_heap(kelp, &heap));
	free(heap.data);
	must(kelp, stateful_flush(kelp, log));
	check_heap(kelp);
}

/* Only a system table may have more elements than the fuzzers' builds have memory for. */
static bool is_fair_refusal(const struct kelp_error *error, int err)
{
	return error->kind == KELP_ERROR_INPUT ||
	       (err == -ENOMEM && strstr(error->message, "map 'kelp."));
}

/* The compiled engine gets what the other makes of it, or after a refusal the true state. */
static void check_forgery(struct pair *pair, struct kelp_buffer state,
			  const struct conversations *said, struct choices *choices)
{
	struct kelp_buffer forged;
	struct text logs[2];
	int err;

	must(pair->watched, restore(pair->watched, state));
	forged = forge(pair, state, choices);
	err = restore(pair->watched, forged);
	free(forged.data);
	require(!err || is_fair_refusal(kelp_last_error(pair->watched), err), "saved: %s",
		kelp_last_error(pair->watched)->message);
	check_heap(pair->watched);
	if (err)
		must(pair->compiled, restore(pair->compiled, state));
	else
		move_state(pair->compiled, pair->watched);
	if (err && !choose_rarely(choices, 8))
		return;
	go_on(pair, pair->watched, *said, text_open(&logs[0]));
	go_on(pair, pair->compiled, *said, text_open(&logs[1]));
	require_same(logs, err ? "a refusal changes the state" : "the engines disagree");
}

static void exercise(struct pair *pair, struct choices *choices, u32 most_packets)
{
	struct conversations said = { .random = { choose_bytes(choices, 2) } };
	struct engine *engine = &pair->watched->engine;
	struct kelp_buffer state;

	waking_watch(engine->instance, &engine->main.facts);
	state = check_cuts(pair, &said, 1 + choose_below(choices, most_packets));
	check_rewind(pair, state, said, most_packets);
	for (u32 i = 0; i < FORGERIES; i++)
		check_forgery(pair, state, &said, choices);
	free(state.data);
}

static u32 count_maps(const struct pair *pair)
{
	return pair->compiled->engine.instance->map_count +
	       pair->watched->engine.instance->map_count;
}

static void begin(struct pair *pair)
{
	pair->start = save(pair->compiled);
	must(pair->watched, restore(pair->watched, pair->start));
	pair->map_total = count_maps(pair);
}

static void end(struct pair *pair)
{
	kelp_close(pair->compiled);
	kelp_close(pair->watched);
	free(pair->start.data);
	pair->compiled = pair->watched = NULL;
}

static struct kelp *open_subject(const struct stateful *subject, u32 flags)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | flags, .fuel = FUEL };
	struct kelp_error error;
	struct kelp *kelp = stateful_open(subject, FUZZ_BUILD, options, &error);

	require(kelp, "the subject does not open: %s", error.message);
	return kelp;
}

/* Half of all inputs go to the first two subjects. Handles last until a forgery gives them a map.
 */
void fuzz_saved(const u8 *bytes, size_t size)
{
	static struct pair pairs[STATEFUL_COUNT];
	struct choices choices = choices_of(bytes, size);
	const u32 number = choose_below(&choices, choose_rarely(&choices, 2) ? 2 : STATEFUL_COUNT);
	const struct stateful *subject = &statefuls[number];
	struct pair *pair = &pairs[number];

	if (!pair->compiled) {
		pair->compiled = open_subject(subject, 0);
		pair->watched = open_subject(subject, KELP_INTERPRET);
		must(pair->compiled, subject->fill && subject->fill(pair->compiled));
		begin(pair);
	}
	exercise(pair, &choices, 48);
	/* Only mapped records lead to datagrams, so LeakSanitizer would take them for lost. */
	must(pair->compiled, restore(pair->compiled, pair->start));
	must(pair->watched, restore(pair->watched, pair->start));
	if (count_maps(pair) != pair->map_total)
		end(pair);
}

/* The first two bytes of any genes are replaced by those that ask for sleeps. */
void show_frozen(const u8 *bytes, size_t size, FILE *out)
{
	u8 genes[MAX_GENES * GENE_SIZE] = { 0 };

	size = MIN(size, sizeof(genes));
	memcpy(genes, bytes, size);
	genes[0] = 63;
	genes[1] = 6 + genes[1] % 2;
	generate_program(genes, MAX(size, GENE_SIZE), out);
}

/* A handle would give the verifier its whole budget. */
static bool is_quickly_proved_to_sleep(const struct text *text)
{
	const struct verify_options options = { .budget = VERIFIER_BUDGET };
	const struct program *program;
	struct facts facts = { 0 };
	struct object object;
	const bool sleeps =
		!object_load(&object, FORMAT_ASSEMBLY, "trial", text->bytes, text->size, NULL) &&
		!object_link(&object, 0, KELP_TYPE_XDP, &program, NULL) &&
		!verify(program, &options, &facts, NULL) && facts.sleeps.count;

	facts_release(&facts);
	object_release(&object);
	return sleeps;
}

static struct kelp *open_generated(const struct text *text, u32 flags)
{
	const struct trial_settings settings = trial_read((const u8 *)text->bytes, text->size);
	const struct kelp_source source = { "trial", text->bytes, text->size,
					    .format = KELP_FORMAT_ASSEMBLY };
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | flags,
					      .type = settings.type,
					      .program = "f0",
					      .fuel = settings.fuel };
	struct kelp_error error;

	return kelp_open(&source, &options, &error);
}

void fuzz_frozen(const u8 *bytes, size_t size)
{
	struct pair pair = { .has_one_flow = true };
	struct choices choices = choices_of(bytes, size);
	struct text text;

	show_frozen(bytes, size, text_open(&text));
	fflush(text.stream);
	if (is_quickly_proved_to_sleep(&text))
		pair.compiled = open_generated(&text, 0);
	if (pair.compiled)
		pair.watched = open_generated(&text, KELP_INTERPRET);
	text_free(&text);
	if (pair.watched) {
		begin(&pair);
		for (u32 packets = 1; packets <= 4; packets *= 2)
			exercise(&pair, &choices, packets);
	}
	end(&pair);
}

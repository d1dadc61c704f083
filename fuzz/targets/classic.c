/*
 * Classic BPF against libpcap's bpf_filter(). Each eight bytes of an input are
 * made into an instruction that libpcap gives a meaning, unless the first byte
 * asks for them as they are; then only kelp's own oracles watch.
 */
#include <pcap/pcap.h>

#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/oracles/cost.h"
#include "fuzz/oracles/packets.h"
#include "fuzz/oracles/trial.h"
#include "fuzz/targets/targets.h"
#include "verifier/verifier.h"

enum { MOST_INSNS = 300, WORDS = 3, FUEL = 2000, AS_THEY_ARE = 0xff };

struct classic {
	struct trial_settings settings;
	bool is_meaningful;
	u32 count;
	struct bpf_insn insns[WORDS + MOST_INSNS + 1];
};

static u16 any_code(struct choices *choices)
{
	static const u8 sizes[] = { BPF_W, BPF_H, BPF_B };
	static const u8 others[] = {
		BPF_LD | BPF_IMM,
		BPF_LD | BPF_LEN,
		BPF_LD | BPF_MEM,
		BPF_LDX | BPF_IMM,
		BPF_LDX | BPF_LEN,
		BPF_LDX | BPF_MEM,
		BPF_ST,
		BPF_STX,
		BPF_LDX | BPF_MSH | BPF_B,
		BPF_MISC | BPF_TAX,
		BPF_MISC | BPF_TXA,
		BPF_JMP | BPF_JA,
		BPF_MISC | BPF_TAX,
		BPF_RET | BPF_K,
		BPF_RET | BPF_A,
	};
	const u8 kind = choose_byte(choices), detail = choose_byte(choices);
	const u8 source = kind & BPF_X, op = detail % (BPF_XOR / 16 + 1) * 16;

	switch (kind % 4) {
	case 0:
		return BPF_LD | (source ? BPF_IND : BPF_ABS) | sizes[detail % ARRAY_SIZE(sizes)];
	case 1:
		return BPF_ALU | op | (op == BPF_NEG ? 0 : source);
	case 2:
		return BPF_JMP | (BPF_JEQ + detail % 4 * 16) | source;
	default:
		return others[detail % ARRAY_SIZE(others)];
	}
}

/* libpcap's interpreter leaves the checks of constants to its compiler. */
static struct bpf_insn any_insn(struct choices choices, u32 before, u32 after)
{
	struct bpf_insn insn = { .code = any_code(&choices) };
	const u16 class = BPF_CLASS(insn.code), op = BPF_OP(insn.code);

	insn.k = choose_number(&choices);
	insn.jt = choose_below(&choices, MIN(after, 4));
	insn.jf = choose_below(&choices, MIN(after, 256));
	if (class == BPF_ST || class == BPF_STX ||
	    (class <= BPF_LDX && BPF_MODE(insn.code) == BPF_MEM))
		insn.k %= WORDS;
	else if (class <= BPF_LDX && BPF_MODE(insn.code) != BPF_IMM && !choose_rarely(&choices, 8))
		insn.k %= 60;
	else if (class == BPF_ALU && (op == BPF_LSH || op == BPF_RSH))
		insn.k %= 32;
	else if (class == BPF_ALU && (op == BPF_DIV || op == BPF_MOD))
		insn.k += !insn.k;
	else if (insn.code == (BPF_JMP | BPF_JA))
		insn.k = choose_rarely(&choices, 4) ? ~(insn.k % before) : insn.jf;
	return insn;
}

static void make_classic(struct classic *classic, const u8 *bytes, size_t size)
{
	struct choices choices = choices_of(bytes, size);
	const u64 header = choose_bytes(&choices, sizeof(struct bpf_insn));
	const u32 count = MIN(choices_left(&choices) / sizeof(struct bpf_insn), MOST_INSNS);

	classic->settings = (struct trial_settings){ KELP_TYPE_AUTO, FUEL, -1, (u8)(header >> 8) };
	classic->is_meaningful = (u8)header != AS_THEY_ARE;
	classic->count = count;
	if (!classic->is_meaningful) {
		choose_fill(&choices, classic->insns, count * sizeof(struct bpf_insn));
		return;
	}
	/* libpcap does not clear its scratch words. */
	for (u32 word = 0; word < WORDS; word++)
		classic->insns[word] = (struct bpf_insn)BPF_STMT(BPF_ST, word);
	for (u32 i = 0; i < count; i++)
		classic->insns[WORDS + i] =
			any_insn(choices_of(choices.next + i * sizeof(struct bpf_insn),
					    sizeof(struct bpf_insn)),
				 WORDS + i, count - i);
	classic->insns[WORDS + count] = (struct bpf_insn)BPF_STMT(BPF_RET | BPF_A, 0);
	classic->count += WORDS + 1;
}

static void compare_verdicts(const struct classic *classic, const struct facts *facts)
{
	static struct packet_set set;
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET,
					      .type = KELP_TYPE_CLASSIC,
					      .fuel = FUEL };
	const struct kelp_source source = { .name = "classic.bin",
					    .bytes = facts->program->insns.at,
					    .size = facts->program->insns.count *
						    sizeof(struct insn) };
	struct kelp *kelp = kelp_open(&source, &options, NULL);
	struct kelp_packet packets[FEW_PACKETS];
	u32 verdicts[FEW_PACKETS];

	packets_make(&set, facts, &(struct random){ classic->settings.seed });
	packets_place(&set, 0, GUARD_AFTER, packets);
	require(kelp && !kelp_run(kelp, packets, FEW_PACKETS, verdicts),
		"classic: it does not run");
	kelp_close(kelp);
	for (u32 i = 0; i < FEW_PACKETS; i++) {
		const struct kelp_packet *packet = &packets[i];

		/* libpcap has no fuel, so it gets only the packets that are known to end. */
		require(packet->status || verdicts[i] == bpf_filter(classic->insns, packet->data,
								    packet->wire_len ?: packet->len,
								    packet->len),
			"classic: the verdict %u on packet %u is not libpcap's", verdicts[i], i);
	}
}

static void compare_with_libpcap(const struct classic *classic)
{
	const struct verify_options options = { .budget = VERIFIER_BUDGET };
	const struct program *program;
	struct kelp_error error;
	struct object object;
	struct facts facts;

	require(!object_load(&object, FORMAT_CLASSIC, "classic", classic->insns,
			     classic->count * sizeof(struct bpf_insn), &error) &&
			!object_link(&object, 0, KELP_TYPE_AUTO, &program, &error),
		"classic: %s", error.message);
	if (!verify(program, &options, &facts, &error))
		compare_verdicts(classic, &facts);
	else
		require(facts.work > VERIFIER_BUDGET, "classic: refused: %s", error.message);
	facts_release(&facts);
	object_release(&object);
}

void fuzz_classic(const u8 *bytes, size_t size)
{
	struct kelp_error error;
	struct classic classic;

	make_classic(&classic, bytes, size);
	trial_run(FORMAT_CLASSIC, (const u8 *)classic.insns,
		  classic.count * sizeof(struct bpf_insn), &classic.settings, &error);
	if (classic.is_meaningful)
		compare_with_libpcap(&classic);
}

void show_classic(const u8 *bytes, size_t size, FILE *out)
{
	struct classic classic;

	make_classic(&classic, bytes, size);
	classic.settings.type = KELP_TYPE_CLASSIC;
	trial_show(FORMAT_CLASSIC, (const u8 *)classic.insns,
		   classic.count * sizeof(struct bpf_insn), &classic.settings, out);
	for (u32 i = 0; classic.is_meaningful && i < classic.count; i++)
		fprintf(out, "# %s\n", bpf_image(&classic.insns[i], (int)i));
}

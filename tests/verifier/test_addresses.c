/* What stays refused where addresses are made up, beside what is then accepted. */
#include "tests/support/verdict.h"

#define DATA ".class node, 16\n.bss\nglobal: .zero 8\n.text\n"
/* Each program starts by storing an address, in slots 0 to 2, and has `global` in r9. */
#define STORED DATA "r9 = global ll; *(u64 *)(r9 + 0) = r10; "
/* These take 3 slots and 4, and leave a dead pointer or an object in r6. */
#define MOVED "r6 = *(u32 *)(r1 + 0); r2 = 0; call xdp_adjust_head; "
#define MADE "r1 = node ll; call kelp_new_object; r6 = r0; "
#define END "; r0 = 0; exit"

#define MADE_UP_RULE(name, before, safe, unsafe, after, insn, why) \
	MAKE_UP(name##_kept, XDP, STORED before safe after),       \
		REFUSE(name##_broken, XDP, insn, why, STORED before unsafe after)

/* clang-format off */
static const struct verdict_case cases[] = {
	MADE_UP_RULE(verdict, "r0 = r10; ", "r0 >>= 3", "r0 += 3", "; exit", 5, "returns r0"),
	MADE_UP_RULE(low_half_as_verdict, "w0 = w10; ", "w0 &= 3", "w0 = w0", "; exit", 5, "returns r0"),
	MADE_UP_RULE(dead_verdict, MOVED "r0 = r6; ", "r0 -= r6", "r0 += 1", "; exit", 8, "may have moved"),
	MADE_UP_RULE(verdict_on_one_path, "r0 = *(u8 *)(r9 + 0); if r0 == 0 goto +1; r0 = r10; ",
		     "r0 &= 3", "r0 = r0", "; exit", 7, "returns r0"),
	MADE_UP_RULE(stored_is_not_followed, "r1 = *(u64 *)(r9 + 0); ", "r1 += 1", "r1 = *(u8 *)(r1 - 1)",
		     END, 4, "must be a pointer"),
	MADE_UP_RULE(dead_is_not_followed, MOVED "if r6 == 0 goto +1; ", "r1 = r6", "r1 = *(u8 *)(r6 + 0)",
		     END, 7, "may have moved"),
	MADE_UP_RULE(halves_are_not_followed, "*(u64 *)(r10 - 8) = r10; *(u32 *)(r10 - 4) = r10; "
		     "r1 = *(u64 *)(r10 - 8); ", "r1 += 1", "r1 = *(u8 *)(r1 - 1)", END, 6, "reads through r1"),
	MADE_UP_RULE(equality_proves_nothing, "r1 = *(u64 *)(r9 + 0); if r1 != r10 goto +1; ",
		     "r1 = *(u8 *)(r10 - 1)", "r1 = *(u8 *)(r1 - 1)", END, 5, "must be a pointer"),
	MADE_UP_RULE(index_is_bounded, "r1 = r10; r1 >>= 4; ", "r1 &= 7", "r1 &= 15",
		     "; r9 += r1; r1 = *(u8 *)(r9 + 0)" END, 7, "may read bytes"),
	MADE_UP_RULE(reference_stored, MADE, "*(u64 *)(r9 + 0) = r9", "*(u64 *)(r9 + 0) = r6", END,
		     7, "stores r6"),
	MADE_UP_RULE(reference_ordered, MADE, "if r9 > r10", "if r6 > r10", " goto +0" END,
		     7, "could depend on an address"),
	MADE_UP_RULE(reference_hashed, MADE, "r6 = r10; r6 *= 3", "r6 = r6; r6 *= 3",
		     "; *(u64 *)(r9 + 0) = r6" END, 9, "stores r6"),
	MADE_UP_RULE(reference_in_part, MADE "*(u64 *)(r10 - 8) = ", "r10", "r6",
		     "; r0 = *(u8 *)(r10 - 7); exit", 9, "bytes of an address"),
	MADE_UP_RULE(reference_on_one_path, MADE "r1 = *(u8 *)(r9 + 0); if r1 == 0 goto +1; ", "r1 = r10",
		     "r1 = r6", "; *(u64 *)(r9 + 0) = r1" END, 10, "stores r1"),
};
/* clang-format on */

int main(void)
{
	return run_verdict_cases(cases, ARRAY_SIZE(cases));
}

/* The kernels that any processor of the build's architecture can run, and the list of all. */
#include "runtime/strings/kernels.h"

#define TARGET
#define EVEN_WORDS(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6)

typedef u8 bytes __attribute__((vector_size(16)));

static inline bytes spread(const u8 *table)
{
	bytes vector;

	memcpy(&vector, table, sizeof(vector));
	return vector;
}

#ifdef __aarch64__
#include <arm_neon.h>

static inline bytes look_up(bytes table, bytes indices)
{
	return (bytes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

static inline u64 zero_words(bytes vector)
{
	return vaddvq_u32(vceqzq_u32((uint32x4_t)vector) & (uint32x4_t){ 1, 2, 4, 8 });
}
#else
static inline bytes look_up(bytes table, bytes indices)
{
	for (u32 i = 0; i < sizeof(indices); i++)
		indices[i] = table[indices[i]];
	return indices;
}

static inline u64 zero_words(bytes vector)
{
	typedef u32 four __attribute__((vector_size(sizeof(vector))));
	const four bits = (four)((four)vector == 0) & (four){ 1, 2, 4, 8 };

	return bits[0] | bits[1] | bits[2] | bits[3];
}
#endif

/* Each byte gets a bit of its own, and a product sums those of a half in its top byte. */
static inline u64 nonzero_bytes(bytes vector)
{
	typedef u64 two __attribute__((vector_size(sizeof(vector))));
	const two bits = (two)(vector != 0) & 0x8040201008040201;

	return bits[0] * EACH_BYTE(1) >> 56 | bits[1] * EACH_BYTE(1) >> 56 << 8;
}

#include "runtime/strings/kernel_loops.h"

static bool is_usable(void)
{
	return true;
}

static const struct kernels base_kernels = { is_usable, sift };

const struct kernels *const all_kernels[] = {
#ifdef __x86_64__
	&avx512_kernels, &avx2_kernels, &sse4_kernels,
#endif
	&base_kernels, NULL
};

#include "runtime/sharing/words.h"

#include <stdatomic.h>

#include "base/once.h"
#include "bytecode/insn.h"

#define DEFINE_ATOMIC(name, bits, old)                                     \
	static u64 name##bits(u64 address, u64 given, u64 expected UNUSED) \
	{                                                                  \
		any_u##bits *const word = (void *)(uintptr_t)address;      \
		const u##bits operand = (u##bits)given;                    \
                                                                           \
		return old;                                                \
	}

/* Unlike __atomic's, the __sync forms are full barriers on ARM64 too. */
#define EXCHANGE(word, value)                                             \
	({                                                                \
		__typeof__(+*(word)) old_;                                \
		do                                                        \
			old_ = LOAD_ONCE(*(word));                        \
		while (!__sync_bool_compare_and_swap(word, old_, value)); \
		old_;                                                     \
	})

#define ATOMICS(X, bits)                                           \
	X(ALU_ADD, add, bits, __sync_fetch_and_add(word, operand)) \
	X(ALU_AND, and, bits, __sync_fetch_and_and(word, operand)) \
	X(ALU_OR, or, bits, __sync_fetch_and_or(word, operand))    \
	X(ALU_XOR, xor, bits, __sync_fetch_and_xor(word, operand)) \
	X(ATOMIC_XCHG, exchange, bits, EXCHANGE(word, operand))    \
	X(ATOMIC_CMPXCHG, compare, bits,                           \
	  __sync_val_compare_and_swap(word, (u##bits)expected, operand))

#define AS_DEFINITION(imm, name, bits, old) DEFINE_ATOMIC(fetch_##name, bits, old)
#define AS_ENTRY(imm, name, bits, old) [(imm) >> 4] = fetch_##name##bits,

ATOMICS(AS_DEFINITION, 32)
ATOMICS(AS_DEFINITION, 64)

atomic_fn *atomic_function(s32 imm, u32 bytes)
{
	static atomic_fn *const narrow[] = { ATOMICS(AS_ENTRY, 32) };
	static atomic_fn *const wide[] = { ATOMICS(AS_ENTRY, 64) };

	return (bytes == sizeof(u64) ? wide : narrow)[imm >> 4];
}

/* Of the widest aligned number at @shared that @size bytes hold. */
static size_t unit_at(const void *shared, size_t size)
{
	const size_t aligned = BIT(__builtin_ctzll((uintptr_t)shared | sizeof(u64)));

	return size >= aligned ? aligned : BIT(63 - __builtin_clzll(size));
}

#define UNITS(X) X(u8) X(any_u16) X(any_u32) X(any_u64)

#define AS_ACQUIRE(type)                                        \
	if (bytes == sizeof(type) && !(address % sizeof(type))) \
		return LOAD_ACQUIRE(*(const type *)word);

#define AS_RELEASE(type)                                          \
	if (bytes == sizeof(type) && !(address % sizeof(type))) { \
		STORE_RELEASE(*(type *)word, (type)value);        \
		return;                                           \
	}

u64 word_acquire(u64 address, u64 bytes)
{
	const void *word = (void *)(uintptr_t)address;
	u64 value = 0;

	UNITS(AS_ACQUIRE)
	words_load(&value, word, bytes);
	atomic_thread_fence(memory_order_acquire);
	return value;
}

void word_release(u64 address, u64 bytes, u64 value)
{
	void *word = (void *)(uintptr_t)address;

	UNITS(AS_RELEASE)
	atomic_thread_fence(memory_order_release);
	words_store(word, &value, bytes);
}

#define AS_STORE(type)                               \
	if (unit == sizeof(type)) {                  \
		type word;                           \
                                                     \
		memcpy(&word, source, sizeof(word)); \
		STORE_ONCE(*(type *)target, word);   \
	}

#define AS_LOAD(type)                                               \
	if (unit == sizeof(type)) {                                 \
		const type word = LOAD_ONCE(*(const type *)source); \
                                                                    \
		memcpy(target, &word, sizeof(word));                \
	}

void words_store(void *shared, const void *from, size_t size)
{
	static const u8 zeros[sizeof(u64)];
	const u8 *source = from ?: zeros;
	u8 *target = shared;

	if (from && (uintptr_t)target - (uintptr_t)source < size) {
		memmove(target, source, size);
		return;
	}
	for (size_t unit; size; size -= unit, source += from ? unit : 0, target += unit) {
		unit = unit_at(target, size);
		UNITS(AS_STORE)
	}
}

void words_load(void *to, const void *shared, size_t size)
{
	const u8 *source = shared;
	u8 *target = to;

	for (size_t unit; size; size -= unit, source += unit, target += unit) {
		unit = unit_at(source, size);
		UNITS(AS_LOAD)
	}
}

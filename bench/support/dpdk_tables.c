#include "bench/support/dpdk_tables.h"

#ifdef HAVE_DPDK

#define ALLOW_EXPERIMENTAL_API
#include <err.h>
#include <rte_fib.h>
#include <rte_fib6.h>
#include <rte_hash.h>
#include <rte_hash_crc.h>
#include <rte_lpm.h>
#include <rte_lpm6.h>
#include <rte_malloc.h>

#include "bench/support/dpdk.h"
#include "bench/support/drive.h"

enum { PASS = 2, REDIRECT = 4, BURST = RTE_HASH_LOOKUP_BULK_MAX };

/* rte_lpm searches a list to add a route, so a million take it minutes. rte_fib has its table. */
enum { MOST_FOR_LPM = 100000 };

enum method { FIB, LPM_BULK, LPM_X4 };

struct dpdk_router {
	struct rte_fib *fib;
	struct rte_lpm *lpm;
	struct rte_fib6 *fib6;
	struct rte_lpm6 *lpm6;
	enum method method;
	bool redirects;
};

struct dpdk_counter {
	struct rte_hash *hash;
	struct traffic traffic[];
};

/* The packets of a batch that have an address to look up. */
struct picked {
	u32 count;
	u32 places[USUAL_BATCH];
	union {
		u32 ipv4[USUAL_BATCH];
		u8 ipv6[USUAL_BATCH][FAMILY_IPV6];
	};
};

static void require(bool holds, const char *what)
{
	if (!holds)
		errx(1, "DPDK: %s failed", what);
}

static void fill_ipv4(struct dpdk_router *router, const struct route *routes, size_t count)
{
	struct rte_fib_conf fib = { RTE_FIB_DIR24_8, PASS, (int)count,
				    .dir24_8 = { RTE_FIB_DIR24_8_2B, INT16_MAX - 63 } };
	const struct rte_lpm_config lpm = { (u32)count, (u32)count, 0 };

	router->fib = rte_fib_create("fib", dpdk_socket(), &fib);
	require(router->fib, "rte_fib_create");
	if (count <= MOST_FOR_LPM)
		router->lpm = rte_lpm_create("lpm", dpdk_socket(), &lpm);
	for (const struct route *route = routes; route < routes + count; route++) {
		const u32 address = rte_be_to_cpu_32(*(const unaligned_uint32_t *)route->address);

		require(!rte_fib_add(router->fib, address, route->length, route->hop) &&
				(!router->lpm ||
				 !rte_lpm_add(router->lpm, address, route->length, route->hop)),
			"adding a route");
	}
}

static void fill_ipv6(struct dpdk_router *router, const struct route *routes, size_t count)
{
	/* rte_fib6 reserves groups as if routes shared none. */
	const u32 groups = count <= MOST_FOR_LPM ? INT16_MAX : 3 * (u32)count;
	struct rte_fib6_conf fib = {
		RTE_FIB6_TRIE, PASS, (int)count,
		.trie = { groups > INT16_MAX ? RTE_FIB6_TRIE_4B : RTE_FIB6_TRIE_2B, groups }
	};
	const struct rte_lpm6_config lpm = { (u32)count, MAX((u32)count, INT16_MAX), 0 };

	router->fib6 = rte_fib6_create("fib6", dpdk_socket(), &fib);
	router->lpm6 = rte_lpm6_create("lpm6", dpdk_socket(), &lpm);
	require(router->fib6 && router->lpm6, "making IPv6 tables");
	for (const struct route *route = routes; route < routes + count; route++)
		require(!rte_fib6_add(router->fib6, route->address, route->length, route->hop) &&
				!rte_lpm6_add(router->lpm6, route->address, route->length,
					      route->hop),
			"adding a route");
}

struct dpdk_router *dpdk_router_open(enum family family, const struct route *routes, size_t count,
				     bool redirects)
{
	struct dpdk_router *router = calloc(1, sizeof(*router));

	require(router, "calloc");
	router->redirects = redirects;
	(family == FAMILY_IPV4 ? fill_ipv4 : fill_ipv6)(router, routes, count);
	return router;
}

void dpdk_router_close(struct dpdk_router *router)
{
	rte_fib_free(router->fib);
	rte_lpm_free(router->lpm);
	rte_fib6_free(router->fib6);
	rte_lpm6_free(router->lpm6);
	free(router);
}

bool dpdk_router_use(struct dpdk_router *router, int method)
{
	router->method = method;
	return method == FIB || (method == LPM_BULK && router->lpm6) ||
	       (method <= LPM_X4 && router->lpm);
}

static inline u32 type_at(const u8 *bytes)
{
	return *(const unaligned_uint16_t *)bytes;
}

static inline u32 tag_size(u32 type)
{
	return 4 * ((type == RTE_BE16(0x8100)) | (type == RTE_BE16(0x88a8)));
}

/*
 * Takes the address at @offset of each header of the @family. Nothing but a second tag is a branch,
 * which mixed traffic would mispredict. As in an mbuf, a frame's first 64 bytes can be read.
 */
static __rte_always_inline void pick(const struct kelp_packet *packets, size_t left,
				     enum family family, u32 offset, struct picked *picked,
				     u32 *verdicts)
{
	const u32 wanted = family == FAMILY_IPV4 ? RTE_BE16(0x0800) : RTE_BE16(0x86dd);
	const u32 header = family == FAMILY_IPV4 ? 20 : 40;
	const size_t ahead = left > USUAL_BATCH ? DPDK_PREFETCH : 0;
	size_t count = 0;

	for (u32 i = 0; i < USUAL_BATCH; i++) {
		const u8 *data = packets[i].data;
		u32 at = 14 + tag_size(type_at(data + 12));

		__builtin_prefetch(packets[i + ahead].data);
		if (unlikely(tag_size(type_at(data + at - 2))))
			at += 4;
		verdicts[i] = PASS;
		picked->places[count] = i;
		if (family == FAMILY_IPV4)
			picked->ipv4[count] =
				rte_be_to_cpu_32(*(const unaligned_uint32_t *)(data + at + offset));
		else
			memcpy(picked->ipv6[count], data + at + offset, FAMILY_IPV6);
		count += (type_at(data + at - 2) == wanted) & (at + header <= packets[i].len);
	}
	picked->count = (u32)count;
}

static void look_up(const struct dpdk_router *router, struct picked *picked, u32 *hops)
{
	const int count = (int)picked->count;
	u64 wide[USUAL_BATCH];

	if (router->method == FIB) {
		if (router->fib)
			rte_fib_lookup_bulk(router->fib, picked->ipv4, wide, count);
		else
			rte_fib6_lookup_bulk(router->fib6, picked->ipv6, wide, count);
		for (int i = 0; i < count; i++)
			hops[i] = (u32)wide[i];
	} else if (router->lpm6) {
		rte_lpm6_lookup_bulk_func(router->lpm6, picked->ipv6, (s32 *)hops, count);
		for (int i = 0; i < count; i++)
			hops[i] = (u32)MAX((s32)hops[i], PASS);
	} else if (router->method == LPM_X4) {
		for (int i = 0; i < count; i += 4)
			rte_lpm_lookupx4(router->lpm, _mm_loadu_si128((void *)&picked->ipv4[i]),
					 hops + i, PASS);
	} else {
		rte_lpm_lookup_bulk(router->lpm, picked->ipv4, hops, count);
		for (int i = 0; i < count; i++)
			hops[i] = MAX(hops[i] & 0xffffff, PASS);
	}
}

static void give_verdicts(const struct picked *picked, const u32 *hops, struct kelp_packet *packets,
			  u32 *verdicts)
{
	for (u32 i = 0; !packets && i < picked->count; i++)
		verdicts[picked->places[i]] = hops[i];
	for (u32 i = 0; packets && i < picked->count; i++) {
		const u32 is_routed = hops[i] != PASS;

		verdicts[picked->places[i]] = PASS + (REDIRECT - PASS) * is_routed;
		packets[picked->places[i]].redirect = hops[i] & -is_routed;
	}
}

void dpdk_router_run(const struct dpdk_router *router, struct kelp_packet *packets, size_t count,
		     u32 *verdicts)
{
	struct picked picked = { 0 };
	u32 hops[USUAL_BATCH];

	for (size_t i = 0; i < count; i += USUAL_BATCH) {
		if (router->fib)
			pick(packets + i, count - i, FAMILY_IPV4, 16, &picked, verdicts + i);
		else
			pick(packets + i, count - i, FAMILY_IPV6, 24, &picked, verdicts + i);
		look_up(router, &picked, hops);
		give_verdicts(&picked, hops, router->redirects ? packets + i : NULL, verdicts + i);
	}
}

static u32 hash_source(const void *key, UNUSED u32 size, u32 seed)
{
	return rte_hash_crc_4byte(*(const u32 *)key, seed);
}

/* Without this, keys of four bytes go to memcmp(). */
static int compare_sources(const void *a, const void *b, UNUSED size_t size)
{
	return *(const u32 *)a != *(const u32 *)b;
}

struct dpdk_counter *dpdk_counter_open(const u32 *sources, size_t known, size_t count)
{
	/* Half empty, nearly all keys are in their first bucket. */
	const struct rte_hash_parameters parameters = {
		.name = "sources",
		.entries = (u32)(2 * count),
		.key_len = sizeof(u32),
		.hash_func = hash_source,
		.socket_id = dpdk_socket(),
	};
	struct dpdk_counter *counter = rte_zmalloc_socket(
		NULL, sizeof(*counter) + 2 * count * sizeof(struct traffic), 0, dpdk_socket());

	require(counter, "rte_zmalloc");
	counter->hash = rte_hash_create(&parameters);
	require(counter->hash, "rte_hash_create");
	rte_hash_set_cmp_func(counter->hash, compare_sources);
	for (size_t i = 0; i < known; i++)
		require(rte_hash_add_key(counter->hash, &(u32){ rte_be_to_cpu_32(sources[i]) }) >=
				0,
			"adding a key");
	return counter;
}

void dpdk_counter_close(struct dpdk_counter *counter)
{
	rte_hash_free(counter->hash);
	rte_free(counter);
}

static void find_sources(const struct dpdk_counter *counter, const u32 *sources, u32 count,
			 s32 *positions)
{
	const void *keys[BURST];
	hash_sig_t hashes[BURST];

	for (u32 i = 0; i < count; i++) {
		keys[i] = &sources[i];
		hashes[i] = hash_source(keys[i], sizeof(u32), 0);
	}
	rte_hash_lookup_with_hash_bulk(counter->hash, keys, hashes, count, positions);
	for (u32 i = 0; i < count; i++) {
		if (unlikely(positions[i] < 0))
			positions[i] =
				rte_hash_add_key_with_hash(counter->hash, keys[i], hashes[i]);
		require(positions[i] >= 0, "adding a key");
		__builtin_prefetch(&counter->traffic[positions[i]], 1);
	}
}

void dpdk_counter_run(struct dpdk_counter *counter, const struct kelp_packet *packets, size_t count,
		      u32 *verdicts)
{
	s32 positions[USUAL_BATCH];
	struct picked picked;

	for (size_t first = 0; first < count; first += USUAL_BATCH) {
		pick(packets + first, count - first, FAMILY_IPV4, 12, &picked, verdicts + first);
		for (u32 i = 0; i < picked.count; i += BURST)
			find_sources(counter, picked.ipv4 + i, MIN(picked.count - i, BURST),
				     positions + i);
		for (u32 i = 0; i < picked.count; i++) {
			counter->traffic[positions[i]].packets++;
			counter->traffic[positions[i]].bytes +=
				packets[first + picked.places[i]].len;
		}
	}
}

struct traffic dpdk_counter_read(const struct dpdk_counter *counter, u32 source)
{
	const s32 position = rte_hash_lookup(counter->hash, &(u32){ rte_be_to_cpu_32(source) });

	return position < 0 ? (struct traffic){ 0 } : counter->traffic[position];
}

#else

struct dpdk_router *dpdk_router_open(UNUSED enum family family, UNUSED const struct route *routes,
				     UNUSED size_t count, UNUSED bool redirects)
{
	return NULL;
}

void dpdk_router_close(UNUSED struct dpdk_router *router)
{
}

bool dpdk_router_use(UNUSED struct dpdk_router *router, UNUSED int method)
{
	return false;
}

void dpdk_router_run(UNUSED const struct dpdk_router *router, UNUSED struct kelp_packet *packets,
		     UNUSED size_t count, UNUSED u32 *verdicts)
{
}

struct dpdk_counter *dpdk_counter_open(UNUSED const u32 *sources, UNUSED size_t known,
				       UNUSED size_t count)
{
	return NULL;
}

void dpdk_counter_close(UNUSED struct dpdk_counter *counter)
{
}

void dpdk_counter_run(UNUSED struct dpdk_counter *counter, UNUSED const struct kelp_packet *packets,
		      UNUSED size_t count, UNUSED u32 *verdicts)
{
}

struct traffic dpdk_counter_read(UNUSED const struct dpdk_counter *counter, UNUSED u32 source)
{
	return (struct traffic){ 0 };
}

#endif

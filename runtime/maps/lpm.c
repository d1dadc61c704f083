/*
 * Longest-prefix maps: a pool of prefixes under a path-compressed trie that
 * takes four bits a step.
 *
 * A prefix's home is the nibble that holds its last bit. In a node at that depth
 * it is listed in every slot that it covers, longest first, through its
 * element's link. A prefix that is alone below a slot needs no node, and hangs
 * there as a leaf. Every node has at least two members, prefixes or children, so
 * there are fewer nodes than prefixes. A descent skips the nibbles between
 * nodes, so what it finds must still be compared with the key.
 *
 * Lookups start from a table of shortcuts, one for each value of a key's first
 * bytes. They are worked out on demand, and any change to the trie voids them all.
 *
 * In a shared map each CPU has shortcuts of its own. A writer hides the element that it is linking
 * or unlinking, so a change takes effect for all addresses at once, and counts a move before and
 * after. A reader starts again if that count has changed. Until it finds out it may be on nodes
 * that have been used again, so none of its loops depends on the trie being one.
 */
#include "runtime/maps/pool.h"

enum {
	FANOUT = 16,
	MAX_BYTES = 256,
	MAX_NIBBLES = 2 * MAX_BYTES,
	MAX_LISTED = 4,	   /* in one slot: a prefix for each bit of the nibble */
	FEW_ENTRIES = 256, /* up to here, shortcuts take one byte and not two */
	NO_SUCH_ELEMENT = INT32_MAX,
	LEAF = 1, /* a reference is 0, a node's number << 1, or an element's << 1 | LEAF */
};

/* The kernel's key. It may lie anywhere. */
struct __attribute__((packed, may_alias)) prefix {
	u32 length;
	u8 bytes[];
};

struct node {
	u32 depth;   /* which nibble picks the slot */
	u32 members; /* in a free node, the next free one */
	struct {
		u32 child;   /* a reference */
		u32 longest; /* an element */
	} slots[FANOUT];
};

struct shortcut {
	u32 version; /* of the trie that it describes */
	u32 longest; /* the element that matches best within those bytes */
	u32 below;   /* a reference to all that could match better */
};

struct trie {
	u32 root;	/* a reference */
	u32 everything; /* the element of length 0, which has no home */
	u32 hidden;	/* an element that is not there for readers */
	u32 node_count, free_node;
};

struct lpm {
	struct pooled_map base;
	struct node *nodes;
	struct shortcut *shortcuts;
	u32 shortcut_bits;
	u32 version; /* never 0 */
	u32 max_length;
	struct trie *trie, own_trie;
	/* The shortcuts, then the nodes unless they are shared. Closed until there is a prefix. */
	struct extent index;
	u64 moves; /* the ledger's, when the shortcuts were last voided */
};

static bool is_node(u32 reference)
{
	return (reference >> 1 | reference << 31) - 1 < INT32_MAX; /* even and not 0, in one test */
}

static struct node *node_of(const struct lpm *lpm, u32 reference)
{
	return &lpm->nodes[reference >> 1];
}

static struct element *element_of(const struct lpm *lpm, u32 id)
{
	return pool_element(&lpm->base.pool, id);
}

static const struct prefix *prefix_of(const struct lpm *lpm, u32 id)
{
	return (const struct prefix *)element_of(lpm, id)->key;
}

static u32 home(const struct prefix *prefix)
{
	return (prefix->length - 1) / 4;
}

static u32 nibble(const struct prefix *prefix, u32 depth)
{
	return prefix->bytes[depth / 2] >> (depth % 2 ? 0 : 4) & 0xf;
}

/* How many leading bits agree, or some number from @limit up if that many do. */
static inline u32 common_bits(const struct lpm *lpm, const struct prefix *a, const struct prefix *b,
			      u32 limit)
{
	u32 bit = 0;

	for (; bit < limit && bit + 32 <= lpm->max_length; bit += 32) {
		const u32 difference = load_u32(a->bytes + bit / 8) ^ load_u32(b->bytes + bit / 8);

		if (difference)
			return bit + __builtin_clz(__builtin_bswap32(difference));
	}
	for (; bit < limit; bit += 8) {
		const u32 difference = a->bytes[bit / 8] ^ b->bytes[bit / 8];

		if (difference)
			return bit + __builtin_clz(difference << 24);
	}
	return bit;
}

static inline bool covers(const struct lpm *lpm, const struct prefix *prefix,
			  const struct prefix *key, u32 length)
{
	return prefix->length <= length &&
	       common_bits(lpm, prefix, key, prefix->length) >= prefix->length;
}

/* The best match for the first @length bits of @key, which are at most max_length. */
static u32 longest_match(const struct lpm *lpm, const struct prefix *key, u32 length, u32 hidden)
{
	u32 passed[MAX_NIBBLES + 1];
	u32 reference = LOAD_LINK(lpm->trie->root), count = 0;

	for (u32 floor = 0; is_node(reference);) {
		const struct node *node = node_of(lpm, reference);
		const u32 depth = LOAD_ONCE(node->depth), slot = nibble(key, depth);

		if (depth < floor)
			return NO_ELEMENT;
		floor = depth + 1;
		passed[count] = LOAD_LINK(node->slots[slot].longest);
		count += passed[count] != NO_ELEMENT;
		reference = LOAD_LINK(node->slots[slot].child);
	}
	passed[count] = reference >> 1;
	count += reference & LEAF;
	while (count--) {
		u32 id = passed[count];

		/* One more may be there to replace another. */
		for (u32 i = 0; id && i <= MAX_LISTED; i++, id = element_link(element_of(lpm, id)))
			if (id != hidden && covers(lpm, prefix_of(lpm, id), key, length))
				return id;
	}
	reference = LOAD_LINK(lpm->trie->everything);
	return reference == hidden ? NO_ELEMENT : reference;
}

static u32 exact_match(const struct lpm *lpm, const struct prefix *key)
{
	const u32 id = longest_match(lpm, key, key->length, NO_ELEMENT);

	return id && prefix_of(lpm, id)->length == key->length ? id : NO_ELEMENT;
}

/* Puts element @id into, or takes it out of, the lists of the slots that it covers. */
static void relist(struct lpm *lpm, struct node *node, u32 id, bool adding)
{
	const struct prefix *prefix = prefix_of(lpm, id);
	const u32 span = 1U << (4 * (node->depth + 1) - prefix->length);
	const u32 first = nibble(prefix, node->depth) & -span;
	struct element *element = element_of(lpm, id);
	struct ledger *ledger = lpm->base.map.ledger;

	for (u32 slot = first; slot < first + span; slot++) {
		struct element *before = NULL;
		u32 next = node->slots[slot].longest;

		while (next && prefix_of(lpm, next)->length > prefix->length) {
			before = element_of(lpm, next);
			next = element_link(before);
		}
		/* Lists share their tails, so an earlier slot may have done the work. */
		if ((next == id) == adding)
			continue;
		if (adding)
			element_set_link(element, next, ledger);
		next = adding ? id : element_link(element);
		if (before)
			element_set_link(before, next, ledger);
		else
			PUT(ledger, node->slots[slot].longest, next);
	}
}

/* A reference to one of @node's members. */
static u32 any_member(const struct node *node)
{
	for (u32 slot = 0; slot < FANOUT; slot++) {
		const u32 longest = LOAD_LINK(node->slots[slot].longest);
		const u32 member =
			longest ? longest << 1 | LEAF : LOAD_LINK(node->slots[slot].child);

		if (member)
			return member;
	}
	return 0;
}

static const struct prefix *any_prefix(const struct lpm *lpm, u32 reference)
{
	for (u32 i = 0; i < MAX_NIBBLES && is_node(reference); i++)
		reference = any_member(node_of(lpm, reference));
	return prefix_of(lpm, reference & LEAF ? reference >> 1 : NO_ELEMENT);
}

static void add_member(struct lpm *lpm, struct node *node, u32 reference)
{
	const struct prefix *prefix = any_prefix(lpm, reference);

	PUT(lpm->base.map.ledger, node->members, node->members + 1);
	if (home(prefix) == node->depth)
		relist(lpm, node, reference >> 1, true);
	else
		PUT(lpm->base.map.ledger, node->slots[nibble(prefix, node->depth)].child,
		    reference);
}

/* Follows @key past all nodes above @depth. *@above gets the link to the last of them, if any. */
static u32 *descend(struct lpm *lpm, const struct prefix *key, u32 depth, u32 **above)
{
	u32 *link = &lpm->trie->root;

	*above = NULL;
	for (u32 floor = 0, reference; is_node(reference = LOAD_LINK(*link));) {
		struct node *node = node_of(lpm, reference);
		const u32 at = LOAD_ONCE(node->depth);

		if (at >= depth || at < floor)
			break;
		floor = at + 1;
		*above = link;
		link = &node->slots[nibble(key, at)].child;
	}
	return link;
}

static struct shortcut make_shortcut(struct lpm *lpm, const struct prefix *key)
{
	const u32 bits = lpm->shortcut_bits;
	u32 *above;
	u32 below = LOAD_LINK(*descend(lpm, key, bits / 4, &above));

	if (below) {
		const struct prefix *sample = any_prefix(lpm, below);

		if (sample->length <= bits || common_bits(lpm, sample, key, bits) < bits)
			below = 0;
	}
	return (struct shortcut){ lpm->version, longest_match(lpm, key, bits, NO_ELEMENT), below };
}

/* Read by words: a wider load would straddle the stores that made the key, and wait for them. */
static inline u64 difference_at(const struct prefix *a, const struct prefix *b, u32 at)
{
	return __builtin_bswap32(load_u32(a->bytes + at) ^ load_u32(b->bytes + at));
}

/* Whether element @id covers a whole address. NO_ELEMENT is all zeros, and so may be read. */
SPECIALISED bool matches(const struct lpm *lpm, u32 id, const struct prefix *key, u32 max_length)
{
	const struct prefix *prefix = prefix_of(lpm, id);
	const u32 host_bits = -prefix->length % max_length;
	unsigned __int128 difference;

	if (max_length == 32)
		return !(difference_at(prefix, key, 0) >> host_bits) & (id != NO_ELEMENT);
	if (max_length != 128)
		return id && covers(lpm, prefix, key, max_length);
	difference = difference_at(prefix, key, 0) << 32 | difference_at(prefix, key, 4);
	difference = difference << 64 | difference_at(prefix, key, 8) << 32 |
		     difference_at(prefix, key, 12);
	return !(difference >> host_bits) & (id != NO_ELEMENT);
}

/* A choice that no compiler turns into a branch. */
static inline u32 either(bool first, u32 a, u32 b)
{
	return b ^ ((a ^ b) & -(u32)first);
}

static inline void *value_of(const struct lpm *lpm, u32 id)
{
	return id ? pool_value(&lpm->base.pool, id) : NULL;
}

static inline struct shortcut *shortcut_for(const struct lpm *lpm, const struct prefix *key)
{
	return &lpm->shortcuts[lpm->shortcut_bits == 8 ? key->bytes[0] :
							 key->bytes[0] << 8 | key->bytes[1]];
}

/* The key may lie in a value that another CPU is changing, and a wrong shortcut would last. */
static void renew_shortcut(struct lpm *lpm, const struct prefix *given)
{
	u8 bytes[sizeof(struct prefix) + MAX_BYTES];
	const struct prefix *key = memcpy(bytes, given, lpm->base.map.def->key_size);

	*shortcut_for(lpm, key) = make_shortcut(lpm, key);
}

/* For any key. Kept apart so that the usual path saves no registers for it. */
static __attribute__((noinline)) void *lookup_slowly(struct lpm *lpm, const struct prefix *key)
{
	const u32 length = key->length;

	if (length > lpm->max_length || !lpm->nodes)
		return NULL;
	if (shortcut_for(lpm, key)->version != lpm->version)
		renew_shortcut(lpm, key);
	return value_of(lpm, longest_match(lpm, key, length, NO_ELEMENT));
}

/*
 * For a whole address. The match is nearly always the leaf, or the last prefix that the
 * descent passed, which needs comparing only after a skip. Counting the depth, and not
 * reading it, keeps the key's nibbles off the chain of loads.
 */
SPECIALISED void *lookup_sized(struct map *map, const struct prefix *key, u32 max_length,
			       bool is_shared)
{
	struct lpm *lpm = (struct lpm *)map;
	const struct shortcut *shortcut = shortcut_for(lpm, key);
	u32 reference = shortcut->below, longest = shortcut->longest;
	u32 depth = lpm->shortcut_bits / 4;
	bool has_skipped = false;

	if (unlikely(key->length != max_length || shortcut->version != lpm->version))
		return lookup_slowly(lpm, key);
	if (!reference)
		return value_of(lpm, longest);
	for (; is_node(reference); depth++) {
		const struct node *node = node_of(lpm, reference);
		const u32 at = LOAD_ONCE(node->depth);
		u32 slot;

		if (is_shared && unlikely(at < depth))
			return NULL;
		if (unlikely(at > depth)) {
			__asm__ volatile(""); /* a branch, not a conditional move */
			depth = at;
			has_skipped = true;
		}
		slot = nibble(key, depth);
		longest = LOAD_LINK(node->slots[slot].longest) ?: longest;
		reference = LOAD_LINK(node->slots[slot].child);
	}
	if (has_skipped && longest != shortcut->longest && !matches(lpm, longest, key, max_length))
		return lookup_slowly(lpm, key);
	return value_of(lpm, either(matches(lpm, reference >> 1, key, max_length), reference >> 1,
				    longest));
}

static u32 shortcut_bits(const struct map *map)
{
	return map->def->max_entries > FEW_ENTRIES &&
			       map->def->key_size > sizeof(struct prefix) + 1 ?
		       16 :
		       8;
}

static size_t shortcuts_size(const struct map *map)
{
	return sizeof(struct shortcut) << shortcut_bits(map);
}

static void void_shortcuts(struct lpm *lpm)
{
	if (++lpm->version)
		return;
	memset(lpm->shortcuts, 0, shortcuts_size(&lpm->base.map));
	lpm->version = 1;
}

SPECIALISED void *lookup_shared(struct map *map, const struct prefix *key, u32 max_length)
{
	struct lpm *lpm = (struct lpm *)map;

	for (;;) {
		const u64 moves = LOAD_ACQUIRE(map->ledger->moves);
		const u32 hidden = LOAD_ACQUIRE(lpm->trie->hidden), length = key->length;
		void *value = NULL;

		if (unlikely(moves != lpm->moves)) {
			lpm->moves = moves;
			void_shortcuts(lpm);
		}
		if (likely(!hidden))
			value = lookup_sized(map, key, max_length, true);
		else if (length <= max_length)
			value = value_of(lpm, longest_match(lpm, key, length, hidden));
		if (likely(count_is_still(&map->ledger->moves, moves)))
			return value;
	}
}

#define DEFINE_LOOKUPS(name, max_length)                                    \
	static void *lookup_##name(struct map *map, const void *key)        \
	{                                                                   \
		return lookup_sized(map, key, max_length, false);           \
	}                                                                   \
	static void *lookup_shared_##name(struct map *map, const void *key) \
	{                                                                   \
		return lookup_shared(map, key, max_length);                 \
	}

DEFINE_LOOKUPS(ipv4, 32)
DEFINE_LOOKUPS(ipv6, 128)
DEFINE_LOOKUPS(any, ((struct lpm *)map)->max_length)

/* A change lies between hiding an element and hiding none. */
static void hide(struct lpm *lpm, u32 id)
{
	struct ledger *ledger = lpm->base.map.ledger;

	PUT(ledger, lpm->trie->hidden, id);
	ledger_note_move(ledger);
	if (!ledger && !id)
		void_shortcuts(lpm);
}

/* The depth of the node that a new prefix belongs in, in a trie that is not empty. */
static u32 branching_depth(struct lpm *lpm, const struct prefix *key)
{
	u32 *above;
	const u32 *link = descend(lpm, key, home(key), &above);
	const struct prefix *nearest = any_prefix(lpm, *link || !above ? *link : *above);
	const u32 limit = MIN(home(key), home(nearest));
	const u32 common = common_bits(lpm, key, nearest, 4 * limit) / 4;

	return MIN(common, limit);
}

static u32 new_node(struct lpm *lpm, u32 depth)
{
	struct ledger *ledger = lpm->base.map.ledger;
	struct trie *trie = lpm->trie;
	const u32 number = trie->free_node ?: trie->node_count + 1;
	struct node *node = &lpm->nodes[number];

	if (trie->free_node)
		PUT(ledger, trie->free_node, node->members);
	else
		PUT(ledger, trie->node_count, number);
	PUT(ledger, node->members, 0);
	STORE_ONCE(node->depth, depth);
	for (u32 slot = 0; slot < FANOUT; slot++) {
		STORE_ONCE(node->slots[slot].child, 0);
		STORE_ONCE(node->slots[slot].longest, NO_ELEMENT);
	}
	return number << 1;
}

static void attach(struct lpm *lpm, u32 id)
{
	const struct prefix *key = prefix_of(lpm, id);
	u32 *link, *above;
	u32 depth;

	if (!lpm->trie->root) {
		PUT(lpm->base.map.ledger, lpm->trie->root, id << 1 | LEAF);
		return;
	}
	depth = branching_depth(lpm, key);
	link = descend(lpm, key, depth, &above);
	if (!is_node(*link) || node_of(lpm, *link)->depth != depth) {
		const u32 fork = new_node(lpm, depth);

		add_member(lpm, node_of(lpm, fork), *link);
		PUT(lpm->base.map.ledger, *link, fork);
	}
	add_member(lpm, node_of(lpm, *link), id << 1 | LEAF);
}

static void detach(struct lpm *lpm, u32 id)
{
	const struct prefix *key = prefix_of(lpm, id);
	u32 *above;
	u32 *link = descend(lpm, key, home(key), &above);
	struct ledger *ledger = lpm->base.map.ledger;
	struct node *node;

	if (is_node(*link)) {
		relist(lpm, node_of(lpm, *link), id, false);
	} else {
		PUT(ledger, *link, 0);
		link = above;
	}
	if (!link)
		return;
	node = node_of(lpm, *link);
	PUT(ledger, node->members, node->members - 1);
	if (node->members > 1)
		return;
	PUT(ledger, node->members, lpm->trie->free_node);
	PUT(ledger, lpm->trie->free_node, *link >> 1);
	PUT(ledger, *link, any_member(node));
}

/* No reader may see half of a value, so in a shared map a new element takes the @old one's place.
 */
static void replace_shared(struct lpm *lpm, u32 old, const struct prefix *key, const void *stored)
{
	struct ledger *ledger = lpm->base.map.ledger;
	const u32 id = pool_add(&lpm->base, key, stored, old);
	u32 *above;
	u32 *link = key->length ? descend(lpm, key, home(key), &above) : NULL;

	if (link && is_node(*link)) {
		hide(lpm, id);
		relist(lpm, node_of(lpm, *link), id, true);
		hide(lpm, old);
		element_set_link(element_of(lpm, id), element_link(element_of(lpm, old)), ledger);
	} else {
		/* Shortcuts lead to the old one until they are void, so they are bypassed. */
		hide(lpm, NO_SUCH_ELEMENT);
		if (link)
			PUT(ledger, *link, id << 1 | LEAF);
		else
			PUT(ledger, lpm->trie->everything, id);
	}
	hide(lpm, NO_ELEMENT);
	pool_remove(&lpm->base, old);
}

/* Node 0 is never used. */
static u64 index_size(const struct map *map, u32 prefixes)
{
	return shortcuts_size(map) + (u64)prefixes * sizeof(struct node);
}

/* Makes room for a further prefix. Every run has two tables of routes, and few fill them. */
static int reserve(struct lpm *lpm)
{
	const struct map *map = &lpm->base.map;
	const size_t size = index_size(map, lpm->base.pool.tally->count + 1);

	if (map->is_shared)
		return 0;
	if (!lpm->index.base) {
		if (extent_open(&lpm->index, size, index_size(map, map->def->max_entries)))
			return -ENOMEM;
		lpm->shortcut_bits = shortcut_bits(map);
		lpm->shortcuts = (struct shortcut *)lpm->index.base;
		lpm->nodes = (struct node *)(lpm->shortcuts + BIT(lpm->shortcut_bits));
	}
	return extent_reach(&lpm->index, size) ?: pool_reserve(&lpm->base);
}

static int lpm_update(struct map *map, const void *key, const void *stored, u64 flags)
{
	struct lpm *lpm = (struct lpm *)map;
	const u32 length = ((const struct prefix *)key)->length;
	u32 id;
	int err;

	if (length > lpm->max_length)
		return -EINVAL;
	id = exact_match(lpm, key);
	err = map_flags_allow(flags, id);
	if (err)
		return err;
	if (id && map->is_shared) {
		replace_shared(lpm, id, key, stored);
		return 0;
	}
	if (id) {
		/* The bits past the prefix mean nothing, but the kernel keeps the newest. */
		memmove(element_of(lpm, id)->key, key, map->def->key_size);
		map_note_loss(map, pool_value(&lpm->base.pool, id), stored);
		map_store(map, pool_value(&lpm->base.pool, id), stored);
		return 0;
	}
	if (lpm->base.pool.tally->count == map->def->max_entries)
		return -ENOSPC;
	if (reserve(lpm))
		return -ENOMEM;
	id = pool_add(&lpm->base, key, stored, NO_ELEMENT);
	hide(lpm, id);
	if (length)
		attach(lpm, id);
	else
		PUT(map->ledger, lpm->trie->everything, id);
	hide(lpm, NO_ELEMENT);
	return 0;
}

static int lpm_remove(struct map *map, const void *key)
{
	struct lpm *lpm = (struct lpm *)map;
	u32 id;

	if (((const struct prefix *)key)->length > lpm->max_length)
		return -EINVAL;
	id = exact_match(lpm, key);
	if (!id)
		return -ENOENT;
	hide(lpm, id);
	if (id == lpm->trie->everything)
		PUT(map->ledger, lpm->trie->everything, NO_ELEMENT);
	else
		detach(lpm, id);
	hide(lpm, NO_ELEMENT);
	map_note_loss(map, pool_value(&lpm->base.pool, id), NULL);
	pool_remove(&lpm->base, id);
	return 0;
}

static u64 lpm_footprint(const struct map *map)
{
	return pool_footprint(map) + index_size(map, map->def->max_entries);
}

static void lpm_release(struct map *map)
{
	struct lpm *lpm = (struct lpm *)map;

	extent_close(&lpm->index);
	pool_release(&lpm->base);
}

#define LPM_OPS(lookup) \
	{ lookup, lookup, lpm_update, lpm_remove, pool_next, lpm_release, pool_memory }

static int open_shared(struct lpm *lpm)
{
	const struct map *map = &lpm->base.map;
	const size_t size = shortcuts_size(map);

	lpm->trie = share_take(map->share, sizeof(*lpm->trie));
	lpm->nodes = share_take(map->share, index_size(map, map->def->max_entries) - size);
	if (extent_open(&lpm->index, size, size))
		return -ENOMEM;
	lpm->shortcut_bits = shortcut_bits(map);
	lpm->shortcuts = (struct shortcut *)lpm->index.base;
	return 0;
}

static int lpm_init(struct map *map)
{
	static const struct map_ops ipv4[] = { LPM_OPS(lookup_ipv4), LPM_OPS(lookup_shared_ipv4) };
	static const struct map_ops ipv6[] = { LPM_OPS(lookup_ipv6), LPM_OPS(lookup_shared_ipv6) };
	static const struct map_ops any[] = { LPM_OPS(lookup_any), LPM_OPS(lookup_shared_any) };
	static const struct shortcut all_void[1 << 8];
	struct lpm *lpm = (struct lpm *)map;

	lpm->max_length = 8 * (map->def->key_size - sizeof(struct prefix));
	map->ops = lpm->max_length == 32 ? ipv4 : lpm->max_length == 128 ? ipv6 : any;
	map->ops += map->is_shared;
	lpm->trie = &lpm->own_trie;
	lpm->version = 1;
	lpm->shortcut_bits = 8;
	lpm->shortcuts = (struct shortcut *)all_void; /* an empty trie writes none */
	return pool_init(&lpm->base) ?: map->is_shared ? open_shared(lpm) : 0;
}

const struct map_class lpm_class = { sizeof(struct lpm), lpm_footprint, lpm_init, .grows = true };

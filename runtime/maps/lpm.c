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
 * In a shared map each CPU has shortcuts of its own, and each shortcut has a turn, which is odd
 * while a prefix within its bytes is changing. So a change disturbs only the lookups near it, which
 * start again if their turn has moved. The writer hides the element that it is linking or
 * unlinking, and the change takes effect for all addresses at once. Until a reader finds out that
 * the ledger has seen a reuse, it may be on any node, so none of its loops depends on the trie
 * being one.
 */
#include "runtime/maps/pool.h"

enum {
	FANOUT = 16,
	MAX_BYTES = 256,
	MAX_NIBBLES = 2 * MAX_BYTES,
	MAX_LISTED = 4,	   /* in one slot: a prefix for each bit of the nibble */
	FEW_ENTRIES = 256, /* up to here, shortcuts take one byte and not two */
	MOST_TURNS =
		16, /* that a change takes one by one; a shorter prefix takes the one for all */
	SPARE_NODES = 1024, /* of a shared trie, which uses its free ones again so many at a time */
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
	u32 retired_node, retired_count; /* free ones that readers may still be on */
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
	u32 *turns; /* if it is shared: the one for all, then one for each shortcut */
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

/* The link of an element that another CPU has removed leads to no prefix. */
static u32 next_listed(const struct lpm *lpm, u32 id)
{
	const u32 state = LOAD_LINK(element_of(lpm, id)->state);

	return state & ELEMENT_IS_LIVE ? state >> 1 : NO_ELEMENT;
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
		for (u32 i = 0; id && i <= MAX_LISTED; i++, id = next_listed(lpm, id))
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

static struct shortcut make_shortcut(struct lpm *lpm, const struct prefix *key, u32 version)
{
	const u32 bits = lpm->shortcut_bits;
	u32 *above;
	u32 below = LOAD_LINK(*descend(lpm, key, bits / 4, &above));

	if (below) {
		const struct prefix *sample = any_prefix(lpm, below);

		if (sample->length <= bits || common_bits(lpm, sample, key, bits) < bits)
			below = 0;
	}
	return (struct shortcut){ version, longest_match(lpm, key, bits, NO_ELEMENT), below };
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

static inline u32 shortcut_number(const struct lpm *lpm, const struct prefix *key)
{
	return lpm->shortcut_bits == 8 ? key->bytes[0] : key->bytes[0] << 8 | key->bytes[1];
}

/* For any key. Kept apart so that the usual path saves no registers for it. */
static __attribute__((noinline)) void *lookup_slowly(struct lpm *lpm, const struct prefix *key)
{
	struct shortcut *shortcut = &lpm->shortcuts[shortcut_number(lpm, key)];
	const u32 length = key->length;

	if (length > lpm->max_length || !lpm->nodes)
		return NULL;
	if (!lpm->turns && shortcut->version != lpm->version)
		*shortcut = make_shortcut(lpm, key, lpm->version);
	return value_of(lpm, longest_match(lpm, key, length, NO_ELEMENT));
}

/*
 * For a whole address. The match is nearly always the leaf, or the last prefix that the
 * descent passed, which needs comparing only after a skip. Counting the depth, and not
 * reading it, keeps the key's nibbles off the chain of loads.
 */
SPECIALISED void *follow(struct lpm *lpm, const struct shortcut *shortcut, const struct prefix *key,
			 u32 max_length, bool is_shared)
{
	u32 reference = shortcut->below, longest = shortcut->longest;
	u32 depth = lpm->shortcut_bits / 4;
	bool has_skipped = false;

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

SPECIALISED void *lookup_sized(struct lpm *lpm, const struct prefix *key, u32 max_length)
{
	const struct shortcut *shortcut = &lpm->shortcuts[shortcut_number(lpm, key)];

	if (unlikely(key->length != max_length || shortcut->version != lpm->version))
		return lookup_slowly(lpm, key);
	return follow(lpm, shortcut, key, max_length, false);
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

/* Never 0 at first. Undoing a change takes a turn back by less than its reuses put the sum on. */
static inline u32 version_of(const struct lpm *lpm, u32 number)
{
	return 4 * (u32)LOAD_ACQUIRE(lpm->base.map.ledger->reuses) + LOAD_ACQUIRE(lpm->turns[0]) +
	       LOAD_ACQUIRE(lpm->turns[1 + number]) + 2;
}

static inline bool version_is_still(const struct lpm *lpm, u32 number, u32 version)
{
	atomic_thread_fence(memory_order_acquire);
	return version_of(lpm, number) == version;
}

/* The key may lie in a value that another CPU is changing, and a wrong shortcut would last. */
static __attribute__((noinline)) void *lookup_shared_slowly(struct lpm *lpm,
							    const struct prefix *given)
{
	u8 bytes[sizeof(struct prefix) + MAX_BYTES];
	const struct prefix *key = memcpy(bytes, given, lpm->base.map.def->key_size);
	const u32 number = shortcut_number(lpm, key);
	const u64 *moves = &lpm->base.map.ledger->moves;

	while (key->length <= lpm->max_length) {
		const u32 version = version_of(lpm, number);
		const bool is_changing = version % 2;
		const u64 seen = is_changing ? LOAD_ACQUIRE(*moves) : 0;
		const u32 id =
			longest_match(lpm, key, key->length,
				      is_changing ? LOAD_ACQUIRE(lpm->trie->hidden) : NO_ELEMENT);

		if (!is_changing && lpm->shortcuts[number].version != version)
			lpm->shortcuts[number] = make_shortcut(lpm, key, version);
		if (version_is_still(lpm, number, version) &&
		    (!is_changing || count_is_still(moves, seen)))
			return value_of(lpm, id);
	}
	return NULL;
}

SPECIALISED void *lookup_shared(struct lpm *lpm, const struct prefix *key, u32 max_length)
{
	const u32 number = shortcut_number(lpm, key), version = version_of(lpm, number);
	void *value;

	if (unlikely(key->length != max_length || lpm->shortcuts[number].version != version))
		return lookup_shared_slowly(lpm, key);
	value = follow(lpm, &lpm->shortcuts[number], key, max_length, true);
	return likely(version_is_still(lpm, number, version)) ? value :
								lookup_shared_slowly(lpm, key);
}

#define DEFINE_LOOKUPS(name, max_length)                                    \
	static void *lookup_##name(struct map *map, const void *key)        \
	{                                                                   \
		return lookup_sized((struct lpm *)map, key, max_length);    \
	}                                                                   \
	static void *lookup_shared_##name(struct map *map, const void *key) \
	{                                                                   \
		return lookup_shared((struct lpm *)map, key, max_length);   \
	}

DEFINE_LOOKUPS(ipv4, 32)
DEFINE_LOOKUPS(ipv6, 128)
DEFINE_LOOKUPS(any, ((struct lpm *)map)->max_length)

static u32 find_number(void *subject, const u32 *key)
{
	struct lpm *lpm = subject;
	const u8 *value = lpm->base.map.ops->find(subject, key);

	return value ? (u32)((size_t)(value - pool_value(&lpm->base.pool, NO_ELEMENT)) /
			     lpm->base.pool.stride) :
		       NO_ELEMENT;
}

static void find_numbers(void *subject, u64 lanes, const tile_row *keys, tile_row found)
{
	const u32 words = (((struct map *)subject)->def->key_size + 3) / 4;
	u32 key[MAX_KEY_WORDS];

	for (; lanes; lanes &= lanes - 1) {
		const u32 lane = __builtin_ctzll(lanes);

		for (u32 word = 0; word < words; word++)
			key[word] = keys[word][lane];
		found[lane] = find_number(subject, key);
	}
}

/* A change to the prefix of element @id lies between two of these. */
static void take_turn(struct lpm *lpm, u32 id)
{
	const struct prefix *prefix = prefix_of(lpm, id);
	const u32 span = 1U << (lpm->shortcut_bits - MIN(prefix->length, lpm->shortcut_bits));
	const u32 first = span > MOST_TURNS ? 0 : 1 + (shortcut_number(lpm, prefix) & -span);

	for (u32 i = first; i < (first ? first + span : 1); i++)
		PUT(lpm->base.map.ledger, lpm->turns[i], lpm->turns[i] + 1);
}

static void hide(struct lpm *lpm, u32 id)
{
	PUT(lpm->base.map.ledger, lpm->trie->hidden, id);
	ledger_note_move(lpm->base.map.ledger);
}

static void begin_change(struct lpm *lpm, u32 id)
{
	if (!lpm->turns)
		return;
	take_turn(lpm, id);
	hide(lpm, id);
}

static void end_change(struct lpm *lpm, u32 id)
{
	if (!lpm->turns) {
		void_shortcuts(lpm);
		return;
	}
	hide(lpm, NO_ELEMENT);
	take_turn(lpm, id);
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
	struct node *node;
	u32 number;

	if (!trie->free_node && trie->retired_count >= SPARE_NODES) {
		ledger_note_reuse(ledger);
		PUT(ledger, trie->free_node, trie->retired_node);
		PUT(ledger, trie->retired_node, 0);
		PUT(ledger, trie->retired_count, 0);
	}
	number = trie->free_node ?: trie->node_count + 1;
	node = &lpm->nodes[number];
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

static void free_node(struct lpm *lpm, u32 reference)
{
	struct ledger *ledger = lpm->base.map.ledger;
	struct trie *trie = lpm->trie;
	u32 *list = ledger ? &trie->retired_node : &trie->free_node;

	PUT(ledger, node_of(lpm, reference)->members, *list);
	PUT(ledger, *list, reference >> 1);
	PUT(ledger, trie->retired_count, trie->retired_count + !!ledger);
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
	free_node(lpm, *link);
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

	take_turn(lpm, id);
	if (link && is_node(*link)) {
		hide(lpm, id);
		relist(lpm, node_of(lpm, *link), id, true);
		hide(lpm, old);
		element_set_link(element_of(lpm, id), element_link(element_of(lpm, old)), ledger);
	} else if (link) {
		PUT(ledger, *link, id << 1 | LEAF);
	} else {
		PUT(ledger, lpm->trie->everything, id);
	}
	end_change(lpm, id);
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
	begin_change(lpm, id);
	if (length)
		attach(lpm, id);
	else
		PUT(map->ledger, lpm->trie->everything, id);
	end_change(lpm, id);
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
	begin_change(lpm, id);
	if (id == lpm->trie->everything)
		PUT(map->ledger, lpm->trie->everything, NO_ELEMENT);
	else
		detach(lpm, id);
	end_change(lpm, id);
	map_note_loss(map, pool_value(&lpm->base.pool, id), NULL);
	pool_remove(&lpm->base, id);
	return 0;
}

static size_t turns_size(const struct map *map)
{
	return (1 + BIT(shortcut_bits(map))) * sizeof(u32);
}

static u64 shared_nodes_size(const struct map *map)
{
	return ((u64)map->def->max_entries + SPARE_NODES + 1) * sizeof(struct node);
}

static u64 lpm_footprint(const struct map *map)
{
	return pool_footprint(map) + (map->is_shared ? turns_size(map) + shared_nodes_size(map) :
						       index_size(map, map->def->max_entries));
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
	lpm->turns = share_take(map->share, turns_size(map));
	lpm->nodes = share_take(map->share, shared_nodes_size(map));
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
	static const struct finder_ops finder = { find_number, find_numbers };
	static const struct shortcut all_void[1 << 8];
	struct lpm *lpm = (struct lpm *)map;

	lpm->max_length = 8 * (map->def->key_size - sizeof(struct prefix));
	map->ops = lpm->max_length == 32 ? ipv4 : lpm->max_length == 128 ? ipv6 : any;
	map->ops += map->is_shared;
	map->finder = map->def->key_size <= sizeof(u32) * MAX_KEY_WORDS ? &finder : NULL;
	lpm->trie = &lpm->own_trie;
	lpm->version = 1;
	lpm->shortcut_bits = 8;
	lpm->shortcuts = (struct shortcut *)all_void; /* an empty trie writes none */
	return pool_init(&lpm->base) ?: map->is_shared ? open_shared(lpm) : 0;
}

const struct map_class lpm_class = { sizeof(struct lpm), lpm_footprint, lpm_init, .grows = true,
				     .count = pool_count };

/* The work of the heap's benchmark, written once for kelp_new() and for malloc() and free(). */
#pragma once

/* What one packet asks for. */
struct order {
	unsigned count, depth;
};

struct cell {
	unsigned long long words[4];
};

struct tree {
	struct tree *left, *right;
};

enum { TREE_STACK = 32, KEPT_TREE = 1 << 16 /* in an order's depth */ };

/* BPF has no recursion, so trees are built and walked with a stack of subtrees. */
static struct tree *subtrees[TREE_STACK], *kept_tree;

/* Each cell is made from the one before, which then dies. */
static inline unsigned churn_cells(unsigned count)
{
	struct cell *last = NEW(struct cell);
	unsigned result;

	if (!last)
		return 0;
	*last = (struct cell){ { 1, 2, 3, 4 } };
	for (unsigned i = 1; i < count; i++) {
		struct cell *cell = NEW(struct cell);

		if (!cell)
			break;
		*cell = (struct cell){ { last->words[0] + i, i, count, 0 } };
		FREE(last);
		last = cell;
	}
	result = (unsigned)last->words[0];
	FREE(last);
	return result;
}

static inline struct tree *make_node(struct tree *left, struct tree *right)
{
	struct tree *node = NEW(struct tree);

	if (node)
		*node = (struct tree){ left, right };
	return node;
}

/* Counts leaves in binary: each carry joins two subtrees of one height. */
static inline struct tree *build_tree(unsigned depth)
{
	struct tree *tree = 0;

	for (unsigned long leaf = 0; leaf < 1UL << depth; leaf++) {
		unsigned long height = 0;

		tree = make_node(0, 0);
		for (unsigned long carries = leaf; carries & 1; carries >>= 1)
			tree = make_node(subtrees[height++ % TREE_STACK], tree);
		subtrees[height % TREE_STACK] = tree;
	}
	subtrees[depth % TREE_STACK] = 0; /* as a return from recursion would */
	return tree;
}

/* Counts the nodes, and frees them on the way, which spares free() a walk of its own. */
static inline unsigned consume_tree(struct tree *tree)
{
	unsigned long top = 0;
	unsigned count = 0;

	while (tree) {
		struct tree *next = tree->left;

		if (next)
			subtrees[top++ % TREE_STACK] = tree->right;
		else if (top)
			next = subtrees[--top % TREE_STACK];
		FREE(tree);
		tree = next;
		count++;
	}
	return count;
}

static inline unsigned grow_trees(struct order order)
{
	unsigned count = 0;

	if (order.depth & KEPT_TREE) {
		count = consume_tree(kept_tree);
		kept_tree = build_tree(order.depth % TREE_STACK);
	}
	for (unsigned i = 0; i < order.count; i++)
		count += consume_tree(build_tree(order.depth % TREE_STACK));
	return count;
}

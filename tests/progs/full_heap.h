/* What full_heap.bpf.c does before it asks for room, and what it answers. */
#pragma once

enum full_action {
	FULL_FILL,
	/* These drop no reference. */
	FULL_NOTHING,
	FULL_STORE_SAME,
	FULL_STORE_OVER_NIL,
	FULL_COUNT,
	FULL_UPDATE_SAME,
	FULL_CHURN,
	/* Each of these drops one block. */
	FULL_CLEAR_GLOBAL,
	FULL_CLEAR_MEMBER,
	FULL_CLEAR_ELEMENT,
	FULL_CLEAR_VALUE,
	FULL_STORE_INT,
	FULL_STORE_OTHER,
	FULL_UPDATE_ARRAY,
	FULL_UPDATE_HASH,
	FULL_DELETE_HASH,
	FULL_EVICT,
	FULL_UPDATE_TRIE,
	FULL_DELETE_TRIE,
	FULL_LET_GO,
	/* These hold one while they ask, and then return. */
	FULL_HOLD,
	FULL_HOLD_DELETED,
};

enum { FULL_BROKEN, FULL_NO_ROOM, FULL_HAS_ROOM };

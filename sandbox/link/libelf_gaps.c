/*
 * The libelf.a of elfutils 0.192 calls these two, and holds neither. They come in an archive that
 * follows it, so no other version of libelf gets them.
 *
 * The tree that they would set up and free starts zeroed. Only elf_getdata_rawchunk() uses it,
 * and a program that calls that still fails to link, for want of the tree's other functions.
 */
#include "base/types.h"

void eu_search_tree_init(void *tree);
void eu_search_tree_fini(void *tree, void (*free_node)(void *));

void eu_search_tree_init(UNUSED void *tree)
{
}

void eu_search_tree_fini(UNUSED void *tree, UNUSED void (*free_node)(void *))
{
}

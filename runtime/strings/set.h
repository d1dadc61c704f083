/*
 * Sets of strings as maps: a hash map whose keys are in a normal form, and a matcher that the
 * first search after a change makes from it. Only hosts change a set, so that is between packets.
 * Of a shared set, each CPU makes its own matcher, when the ledger says that the strings have
 * moved.
 */
#pragma once

#include "runtime/maps/map.h"
#include "runtime/strings/matcher.h"

const struct matcher *string_set_matcher(struct map *map);

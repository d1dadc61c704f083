/*
 * jit/lanes/: a body to a function that takes a group of packets at once, in vectors.
 * It builds on ir/, build/ and opt/, and knows a target only by the width of its vectors.
 */
#pragma once

#include "jit/build/body.h"

/*
 * Makes @out a function of (packets, results) for one group, which traps if the scalar
 * function has to take the group. False if @body cannot run in lanes.
 */
bool build_group(struct ir *out, const struct ir *body, const struct subject *subject);
bool is_too_large_for_lanes(const struct ir *body);
bool lanes_pay_off(const struct ir *group, const struct ir *body);

/* Turns that into the lanes function, which takes a batch. */
void wrap_group(struct ir *ir, const struct subject *subject);

/* What the timer helpers may be passed, and the callbacks that they leave to be proved. */
#include "bytecode/abi/map_kinds.h"
#include "verifier/check/check.h"

enum { CALLBACK_WORK = 4096 }; /* each becomes a proof, and a mapping of code, of its own */

void check_timer(struct proof *proof, const struct argument *timer)
{
	const struct map_def *def;

	if (timer->value->kind != VALUE_ELEMENT || timer->value->may_be_null)
		refuse_value(proof, VERB_PASSES, timer->reg, WANT_TIMER);
	def = map_of(proof->program, timer->value);
	if (!def->has_timer || !scalar_is(&timer->value->scalar, def->timer_offset))
		REFUSE(proof, NO_TIMER_THERE, .number = timer->reg, .map = def);
	if (!map_kind_has(def->kind, MAP_TIMERS))
		REFUSE(proof, WRONG_MAP_KIND, .helper = timer->helper, .map = def,
		       .name = map_kind(def->kind)->name);
	if (!map_def_is_writable(def))
		REFUSE(proof, MAP_IS_READ_ONLY, .helper = timer->helper, .map = def);
	record_argument(proof, timer);
}

void check_timer_map(struct proof *proof, const struct value *timer, const struct value *map)
{
	if (timer->target != map->target || timer->index != map->index)
		REFUSE(proof, TIMER_OF_OTHER_MAP, .value = timer, .other = map);
}

void check_timer_callback(struct proof *proof, const struct value *timer,
			  const struct argument *function)
{
	struct call_facts *call = current_call(proof);
	struct facts *facts = proof->facts;
	struct timer_callback callback = { .pc = function->value->target,
					   .map = timer->target,
					   .is_inner = timer->index,
					   .next = call->timer_callbacks };

	check_callback(proof, function);
	for (const struct timer_callback *known = callback.next; known; known = known->next) {
		spend(proof, 1);
		if (timer_callbacks_agree(known, &callback))
			return;
	}
	spend_aside(proof, CALLBACK_WORK);
	call->timer_callbacks = arena_copy(&facts->arena, &callback, sizeof(callback));
	vec_push(&facts->arena, &facts->timer_callbacks, call->timer_callbacks);
}

#include "expr/lists.h"

#include <string.h>

#include "base/error.h"

enum { MIN_LIST = 8, MAX_KINDS = 32 /* that wait at once */ };

struct planner {
	struct arena *arena;
	struct outline *outline;
	term_list terms;
	struct member *members; /* by term */
	bool *is_member;
	enum joiner joiner; /* for the next operand written */
	u32 listed;
};

/* The members that libpcap would look for in the same place. */
struct kind {
	enum set_field field;
	enum set_sides sides;
	struct qualifiers qualifiers;
	VEC(u32) waiting; /* terms */
};

static void write_text(struct planner *p, u32 text, const char *words)
{
	for (; *words; words++)
		vec_push(p->arena, &p->outline->texts[text], *words);
}

static void write_all(struct planner *p, const char *words)
{
	for (u32 text = 0; text < TEXTS; text++)
		write_text(p, text, words);
}

static const char *spaced(struct planner *p, struct phrase phrase)
{
	return phrase.length ? arena_printf(p->arena, "%.*s ", PHRASE_ARGS(phrase)) : "";
}

/* A run of members goes on as "a or b", or as "not a and not b". */
static enum joiner run_joiner(const struct term *term)
{
	return term->is_negated ? JOIN_AND : JOIN_OR;
}

static void begin_operand(struct planner *p, const struct term *term)
{
	static const char *const joiners[] = { [JOIN_NONE] = "", "and ", "or " };

	write_all(p, joiners[p->joiner]);
	write_all(p, term->is_negated ? "not " : "");
	p->joiner = run_joiner(term);
}

static void write_term(struct planner *p, const struct term *term)
{
	begin_operand(p, term);
	write_all(p, spaced(p, term->qualifiers.protocol));
	write_all(p, spaced(p, term->qualifiers.direction));
	write_all(p, spaced(p, term->qualifiers.type));
	write_all(p, spaced(p, term->text));
	write_all(p, term->kind == TERM_OPEN ? "( " : term->kind == TERM_CLOSE ? ") " : "");
}

/* The value lands in the word that libpcap compares first. */
static const char *marker_text(struct arena *arena, enum set_field field, u32 value)
{
	switch (field) {
	case FIELD_PORT:
		return arena_printf(arena, "port %u ", value);
	case FIELD_IPV4:
		return arena_printf(arena, "host 0.0.%u.%u ", value >> 8, value & 0xff);
	case FIELD_ETHER:
		return arena_printf(arena, "host 0:0:0:0:%x:%x ", value >> 8, value & 0xff);
	default:
		return arena_printf(arena, "host 0:%x:: ", value);
	}
}

static void write_marker(struct planner *p, enum outline_text text, const struct kind *kind,
			 const char *direction, u32 role)
{
	write_text(p, text, spaced(p, kind->qualifiers.protocol));
	write_text(p, text, direction);
	write_text(p, text,
		   marker_text(p->arena, kind->field,
			       marker_value(p->outline->lists.count, role, text)));
}

static void write_markers(struct planner *p, const struct kind *kind)
{
	static const char *const pair[] = { "src ", "dst " };
	const char *direction = spaced(p, kind->qualifiers.direction);
	const bool is_pair = kind->sides != SIDES_ONE;

	write_all(p, "( ");
	for (enum outline_text text = TEXT_MARKED; text <= TEXT_REMARKED; text++) {
		for (u32 side = 0; side <= is_pair; side++) {
			write_marker(p, text, kind, is_pair ? pair[side] : direction, side);
			write_text(p, text, "or ");
		}
		write_text(p, text,
			   arena_printf(p->arena, "greater %u ",
					marker_value(p->outline->lists.count, ROLE_SEARCH, text)));
	}
	for (u32 role = 0; role < ROLES; role++) {
		write_text(p, TEXT_SAMPLE, role ? "or " : "");
		write_marker(p, TEXT_SAMPLE, kind, direction, role);
	}
	write_all(p, ") ");
}

/* libpcap tests a range twice and the net of zero bit by bit, and moves no test past those. */
static bool is_obstacle(const struct member *member)
{
	return member->is_range || (member->field == FIELD_IPV4 && member->value.length < 32 &&
				    !member->value.words[0]);
}

/* Whether libpcap's optimiser would bring the tests of @a and @b together. */
static bool are_gathered(const struct planner *p, u32 a, u32 b)
{
	const struct member *first = &p->members[a], *second = &p->members[b];

	return p->outline->as_optimised && first->field == second->field &&
	       (first->field == FIELD_IPV4 || first->field == FIELD_PORT) && !is_obstacle(first) &&
	       !is_obstacle(second) && first->value.length == second->value.length;
}

/* Nor does it move a test past one of another field. It drops those of the other IP version. */
static bool has_other_field(const struct planner *p, u32 from, u32 to, enum set_field field)
{
	for (u32 i = from; i < to; i++)
		if (p->members[i].field != field && p->members[i].field != FIELD_IPV6)
			return true;
	return false;
}

static struct list make_list(struct planner *p, const struct kind *kind)
{
	struct list list = { .field = kind->field, .sides = kind->sides };
	bool is_blocked = false;

	vec_for_each(index, &kind->waiting) {
		if (list.leading && !is_blocked)
			is_blocked = is_obstacle(&p->members[index[-1]]) ||
				     has_other_field(p, index[-1], *index, list.field);
		vec_push(p->arena, &list.members, p->members[*index].value);
		if (!list.leading ||
		    (!is_blocked && are_gathered(p, kind->waiting.at[0], *index))) {
			SWAP(vec_last(&list.members), list.members.at[list.leading]);
			list.leading++;
		}
	}
	return list;
}

/* A set forgets an IPv6 net inside another, but the first decides if the destination is cut off. */
static bool first_is_covered(const struct list *list)
{
	vec_for_each(member, &list->members)
		if (member->length < list->members.at->length &&
		    prefix_covers(member, list->members.at))
			return true;
	return false;
}

static void write_waiting(struct planner *p, struct kind *kind)
{
	if (kind->waiting.count < MIN_LIST || p->outline->lists.count == MAX_LISTS) {
		vec_for_each(index, &kind->waiting)
			write_term(p, &p->terms.at[*index]);
	} else {
		const struct term *first = &p->terms.at[kind->waiting.at[0]];
		const struct list list = make_list(p, kind);

		if (list.field == FIELD_IPV6 && first_is_covered(&list))
			write_term(p, first);
		begin_operand(p, first);
		write_markers(p, kind);
		vec_push(p->arena, &p->outline->lists, list);
		p->listed += list.members.count;
	}
	kind->waiting.count = 0;
}

static enum set_sides sides_of(struct phrase direction)
{
	const struct phrase first = phrase_take(&direction), joiner = phrase_take(&direction);

	/* "src or src" is a mistake, which libpcap must see. */
	if (!joiner.length || *phrase_take(&direction).at == *first.at ||
	    !phrase_is(first, "src dst "))
		return SIDES_ONE;
	return phrase_is(joiner, "or || ") ? SIDES_EITHER : SIDES_BOTH;
}

static bool same_phrase(struct phrase a, struct phrase b)
{
	return a.length == b.length && (!a.length || !memcmp(a.at, b.at, a.length));
}

static bool same_kind(const struct kind *a, const struct kind *b)
{
	return a->field == b->field && a->sides == b->sides &&
	       same_phrase(a->qualifiers.protocol, b->qualifiers.protocol) &&
	       (a->sides != SIDES_ONE ||
		same_phrase(a->qualifiers.direction, b->qualifiers.direction));
}

static struct kind kind_of(const struct planner *p, u32 index)
{
	const struct qualifiers *qualifiers = &p->terms.at[index].qualifiers;

	return (struct kind){ p->members[index].field,
			      qualifiers->direction.length ? sides_of(qualifiers->direction) :
							     SIDES_EITHER,
			      *qualifiers,
			      { 0 } };
}

static bool continues_run(const struct planner *p, u32 index, const struct term *first)
{
	const struct term *term = &p->terms.at[index];

	return index < p->terms.count && p->is_member[index] &&
	       term->is_negated == first->is_negated &&
	       (term->joiner == run_joiner(first) || (term == first && !term->joiner));
}

/* The kinds from @newest on go first, since they began before all the other members that wait. */
static void write_all_waiting(struct planner *p, struct kind *kinds, u32 count, u32 newest)
{
	for (u32 i = 0; i < count; i++)
		write_waiting(p, &kinds[(newest + i) % count]);
}

/*
 * Members may change places, to gather by kind, only where none can read past the packet. The
 * first of a kind reads all that the others will, so nothing moves across it, unless libpcap
 * would move it too.
 */
static void write_members(struct planner *p, const u32 *indexes, u32 total)
{
	struct kind kinds[MAX_KINDS];
	u32 count = 0, newest = 0;
	bool is_gathered = true;

	for (const u32 *index = indexes; index < indexes + total; index++) {
		const struct kind kind = kinds[count] = kind_of(p, *index);
		const bool were_gathered = is_gathered;
		u32 found = 0;

		while (!same_kind(&kinds[found], &kind))
			found++;
		is_gathered &= are_gathered(p, *indexes, *index) && kind.sides != SIDES_BOTH &&
			       same_phrase(kind.qualifiers.protocol, kinds->qualifiers.protocol);
		if (!is_gathered && (found == count || (were_gathered && count > 1))) {
			write_all_waiting(p, kinds, count, newest);
			newest = found;
		}
		count += found == count;
		vec_push(p->arena, &kinds[found].waiting, *index);
		if (count == MAX_KINDS) {
			write_all_waiting(p, kinds, count, newest);
			count = newest = 0;
		}
	}
	write_all_waiting(p, kinds, count, newest);
}

/* Returns whether they came out as one list, and nothing else. */
static bool write_part(struct planner *p, const u32 *indexes, u32 total)
{
	const u32 lists = p->outline->lists.count;

	write_members(p, indexes, total);
	return p->outline->lists.count == lists + 1 &&
	       vec_last(&p->outline->lists).members.count == total;
}

static void join_if_possible(struct list *ipv4, const struct list *ipv6)
{
	const struct set_member space = { { IPV4_SPACE }, .length = 32 };

	ipv4->joins_next = ipv4->sides == ipv6->sides && !first_is_covered(ipv6);
	vec_for_each(member, &ipv6->members)
		ipv4->joins_next &=
			!prefix_covers(member, &space) && !prefix_covers(&space, member);
}

/* No packet has both IPv4 and IPv6 addresses, so a run of only those comes apart into two. */
static u32 write_run(struct planner *p, const u32 start)
{
	VEC(u32) parts[2] = { 0 };
	u32 end = start, fields = 0;
	bool is_one_list;

	for (; continues_run(p, end, &p->terms.at[start]); end++)
		fields |= BIT(p->members[end].field);
	for (u32 i = start; i < end; i++) {
		const bool is_apart = fields == (BIT(FIELD_IPV4) | BIT(FIELD_IPV6)) &&
				      p->members[i].field == FIELD_IPV6;

		vec_push(p->arena, &parts[is_apart], i);
	}
	is_one_list = write_part(p, parts[0].at, parts[0].count);
	if (parts[1].count && write_part(p, parts[1].at, parts[1].count) && is_one_list)
		join_if_possible(&vec_last(&p->outline->lists) - 1, &vec_last(&p->outline->lists));
	return end;
}

int expr_outline(struct arena *arena, const char *expr, struct outline *outline,
		 struct kelp_error *error)
{
	struct planner p = { .arena = arena, .outline = outline };
	const int err = expr_split(arena, expr, &p.terms, error);

	if (err)
		return err;
	p.members = arena_new(arena, struct member, p.terms.count);
	p.is_member = arena_new(arena, bool, p.terms.count);
	for (u32 i = 0; i < p.terms.count; i++)
		p.is_member[i] = expr_read_member(&p.terms.at[i], &p.members[i]);
	for (u32 i = 0; i < p.terms.count;) {
		p.joiner = p.terms.at[i].joiner;
		if (continues_run(&p, i, &p.terms.at[i]))
			i = write_run(&p, i);
		else
			write_term(&p, &p.terms.at[i++]);
	}
	for (u32 text = 0; text < TEXTS; text++)
		vec_push(arena, &outline->texts[text], '\0');
	if (p.listed > MAX_SET_MEMBERS)
		return error_limit(error, "the expression's lists have more than %d members",
				   MAX_SET_MEMBERS);
	return 0;
}

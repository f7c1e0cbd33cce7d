// Two accesses race unless this cannot be: both happen, in different iterations, and at equal
// indices.
#include "ir/conflict.h"
#include "ir/races_survey.h"
#include "ir/spell.h"
#include "ir/wrapping.h"

// A few seconds' worth. It is counted in steps, so that every machine gives the same answer.
enum { MAX_WORK = 5 << 20, WORK_OF_A_PAIR = 4 };

// One comparison of all pairs, and what it may rely on.
typedef struct Search {
  Survey *s;
  const Facts *facts;
  Premises premises;
  BufferList counters;
} Search;

// The expressions as they are in the other iteration.
static ExprList elsewhere(const Survey *s, ExprList list) {
  return exprs_substitute(s->c, list, s->own, s->others);
}

static ExprList equations(Context *c, ExprList left, ExprList right) {
  ExprList list = {0};
  if (left.count == right.count)
    FOR_RANGE (i, left.count) PUSH(c, list, expr_eq(c, left.items[i], right.items[i]));
  return list;
}

// Those of trusted counters on which the place of an access depends.
static TicketList tickets_of(const Search *search, Visit visit) {
  Survey *s = search->s;
  TicketList tickets = {0};
  s->work -= s->tickets.count;
  FOR_EACH (ticket, s->tickets)
    if (CONTAINS(search->counters, ticket.counters) && exprs_use(s->c, visit.indices, ticket.old))
      PUSH(s->c, tickets, ticket);
  return tickets;
}

// What holds between two iterations that make these accesses.
static ExprList differences(const Search *search, Visit first, Visit second) {
  const Survey *s = search->s;
  Context *c = s->c;
  ExprList list =
      LIST_OF(c, ExprList, expr_binary(c, EXPR_NE, s->own.items[0], s->others.items[0]));
  FOR_EACH (a, tickets_of(search, first))
    FOR_EACH (b, tickets_of(search, second)) {
      if (a.counters != b.counters) continue;
      const Expr *own = expr_cast(c, DTYPE_INDEX, a.old);
      const Expr *other = expr_cast(c, DTYPE_INDEX, expr_substitute(c, b.old, s->own, s->others));
      const Expr *same = expr_all(c, equations(c, a.indices, elsewhere(s, b.indices)));
      const Expr *before = expr_le(c, expr_add(c, own, a.amount), other);
      const Expr *after = expr_le(c, expr_add(c, other, b.amount), own);
      PUSH(c, list, expr_le(c, expr_index(c, 0), expr_min(c, own, other)));
      PUSH(c, list, expr_or(c, expr_unary(c, EXPR_NOT, same), expr_or(c, before, after)));
    }
  return list;
}

static VisitList unwrapped_visits(Search *search) {
  Context *c = search->s->c;
  VisitList visits = {0};
  FOR_EACH (visit, search->s->visits) {
    if ((search->s->work -= 1 + visit.guards.count + visits.count / 16) < 0) break;
    ExprList parts = visit.indices;
    APPEND(c, parts, visit.guards);
    parts = exprs_unwrap(c, search->facts, visit.guards, &search->premises, parts);
    visit.indices = SLICE(parts, 0, visit.indices.count);
    visit.guards = SLICE(parts, visit.indices.count, parts.count);
    PUSH(c, visits, visit);
  }
  return visits;
}

static bool is_atomic(Touch touch) { return touch.writes && touch.stmt->kind == STMT_ATOMIC; }

// `a` writes.
static bool may_meet(const Search *search, Visit a, Visit b) {
  Survey *s = search->s;
  Context *c = s->c;
  if (a.memory != b.memory || (is_atomic(a.touch) && is_atomic(b.touch))) return false;
  s->work -= WORK_OF_A_PAIR;
  ExprList same = equations(c, a.indices, elsewhere(s, b.indices));
  if (CONTAINS(same, expr_bool(c, false))) return false;
  if (CONTAINS(same, expr_eq(c, s->own.items[0], s->others.items[0]))) return false;
  ExprList conditions = differences(search, a, b);
  APPEND(c, conditions, a.guards);
  APPEND(c, conditions, elsewhere(s, b.guards));
  APPEND(c, conditions, same);
  return !conditions_conflict(c, search->facts, conditions, &s->work);
}

// Whether an earlier write is at the same place, under the same conditions, and races with no less.
static bool is_covered(VisitList earlier, Visit b) {
  FOR_EACH (a, earlier)
    if (a.touch.writes && !is_atomic(a.touch) && a.memory == b.memory &&
        LISTS_EQUAL(a.indices, b.indices) && LISTS_EQUAL(a.guards, b.guards))
      return true;
  return false;
}

static Race search_pairs(Search *search) {
  Survey *s = search->s;
  VisitList all = unwrapped_visits(search), visits = {0};
  // Two writes come first, as they make the plainest message.
  for (int writes = 1; writes >= 0; writes--)
    FOR_EACH (visit, all)
      if (visit.touch.writes == writes && !is_covered(visits, visit)) PUSH(s->c, visits, visit);
  for (int j = 0; j < visits.count && s->work >= 0; j++)
    for (int i = 0; i <= j && visits.items[i].touch.writes && s->work >= 0; i++)
      if (may_meet(search, visits.items[i], visits.items[j]) && s->work >= 0)
        return (Race){visits.items[i].touch, visits.items[j].touch, false};
  FOR_EACH (visit, s->visits)
    if (s->work < 0 && visit.touch.writes) return (Race){visit.touch, visit.touch, true};
  return (Race){0};
}

Race race_find(Context *c, const Facts *facts, const Loop *loop) {
  Survey s = {c, .work = MAX_WORK};
  survey_iteration(&s, loop);
  return search_pairs(&(Search){&s, .facts = facts});
}

// Drops each premise and each counter without which there is still no race.
static Safeguards fewest_safeguards(Search search) {
  Context *c = search.s->c;
  Safeguards needed = {0};
  ExprList premises = search.premises.granted;
  BufferList counters = search.counters;
  FOR_RANGE (i, premises.count) {
    search.premises.granted = needed.premises;
    APPEND(c, search.premises.granted, SLICE(premises, i + 1, premises.count));
    if (search_pairs(&search).first.element) PUSH(c, needed.premises, premises.items[i]);
  }
  search.premises.granted = needed.premises;
  FOR_RANGE (i, counters.count) {
    search.counters = needed.counters;
    APPEND(c, search.counters, SLICE(counters, i + 1, counters.count));
    if (search_pairs(&search).first.element) PUSH(c, needed.counters, counters.items[i]);
  }
  return needed;
}

Race race_prevent(Context *c, const Facts *facts, const Loop *loop, ExprList sizes,
                  Safeguards *safeguards) {
  Survey s = {c, .work = MAX_WORK};
  survey_iteration(&s, loop);
  Search search = {&s, facts, .premises = {sizes, .grants_more = true}};
  FOR_EACH (ticket, s.tickets)
    if (!map_get(&s.irregular, ticket.counters)) PUSH_UNIQUE(c, search.counters, ticket.counters);
  Race race = search_pairs(&search);
  search.premises.grants_more = false;
  *safeguards = race.first.element ? (Safeguards){0} : fewest_safeguards(search);
  return race;
}

static const char *spell_element(Context *c, const Expr *element) {
  return element->indices.count ? spell_expr(c, element) : spell_name(c, element->buffer->name);
}

// Drops what a script adds to an index: its check, and the counting from the end if it is negative.
static const Expr *as_written(Context *c, const Expr *e, void *unused) {
  (void)unused;
  bool wraps = e->kind == EXPR_SELECT && e->type == DTYPE_INDEX &&
               e->condition == expr_lt(c, e->otherwise, expr_index(c, 0));
  return wraps ? e->otherwise : e->kind == EXPR_CHECKED ? e->then : e;
}

const char *race_describe(Context *c, Race race) {
  const char *first = spell_element(c, expr_transform(c, race.first.element, as_written, NULL));
  if (race.undecided)
    return format(c, "there are too many accesses to show that none meets `%s`", first);
  const char *second = spell_element(c, expr_transform(c, race.second.element, as_written, NULL));
  if (race.second.writes && race.first.element == race.second.element)
    return format(c, "two iterations may both write `%s`", first);
  return format(c, "one iteration may write `%s` while another %s `%s`", first,
                race.second.writes ? "writes" : "reads", second);
}

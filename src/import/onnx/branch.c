// If. Where only one branch can run, that one is read in place of the node: if the condition is
// known, if the other cannot be typed at these sizes, or if their ranks differ. In the last two
// cases the run checks the condition.
#include "import/onnx/structure.h"
#include "ir/growing.h"
#include "ir/spell.h"

static const char *const branch_names[] = {"then_branch", "else_branch"};

typedef struct Choice {
  Importer *im;
  const OnnxNode *node;
  const Value *condition;
  const OnnxGraph *graphs[2];
} Choice;

static const Expr *takes(Context *c, const Value *condition, int branch) {
  const Expr *element = condition->type->elements.items[0];
  return branch ? expr_unary(c, EXPR_NOT, element) : element;
}

static bool add_inline(const Choice *choice, int branch, ValueList *results) {
  return importer_add_graph(choice->im, choice->graphs[branch], (ValueList){0}, results);
}

// `why` says what is wrong with the other branch.
static bool add_only(const Choice *choice, int branch, const char *why, ValueList *results) {
  Builder *b = choice->im->builder;
  Context *c = b->c;
  Site site = structure_site(c, choice->node);
  const Value *condition = builder_known(b, choice->condition, KNOWN_CLAMPED, site);
  const char *text = format(c, "node '%s' (If): the condition picks '%s', %s", choice->node->name,
                            branch_names[!branch], why);
  Message message = {.text = spell_literally(c, text)};
  // It has no origin, as a user's `assert` has none, so it stays although no size depends on it.
  builder_add(b, (Binding){BINDING_CHECK, .check = {takes(c, condition, branch), message}});
  return add_inline(choice, branch, results);
}

static Binding draft_if(const Choice *choice) {
  Context *c = choice->im->c;
  bool known = choice->condition->type->known;
  Binding draft = {BINDING_IF, .site = structure_site(c, choice->node),
                   .results = structure_drafts(choice->im, choice->node->outputs),
                   .control.by_tensor = !known};
  if (known) draft.control.expression = takes(c, choice->condition, 0);
  if (!known) PUSH(c, draft.arguments, choice->condition);
  return draft;
}

// A branch whose region is still open.
typedef struct Arm {
  OpenRegion region;
  ValueList outputs;
  bool complete;
  const char *misfit; // why it cannot run at these sizes
} Arm;

static Arm read_arm(const Choice *choice, Binding draft, int branch) {
  Importer *im = choice->im;
  const char *earlier = im->invalid;
  // The number of regions so far tells the builder which way the condition went.
  draft.control.regions.count = branch;
  builder_begin_region(im->builder, &draft);
  Arm arm = {0};
  arm.complete = add_inline(choice, branch, &arm.outputs);
  arm.region = builder_suspend_region(im->builder);
  if (arm.complete) arm.outputs = SLICE(arm.outputs, 0, draft.results.count);
  if (!earlier && im->invalid && im->misfit) {
    arm.misfit = im->invalid;
    im->invalid = NULL;
  }
  return arm;
}

static bool add_possible(const Choice *choice, const Arm arms[2], ValueList *results) {
  Importer *im = choice->im;
  int branch = arms[0].misfit != NULL;
  const char *misfit = arms[!branch].misfit;
  if (arms[branch].misfit) im->invalid = misfit;
  if (!arms[branch].complete) return false;
  im->objections++;
  return add_only(choice, branch, format(im->c, "which cannot run at these sizes: %s", misfit),
                  results);
}

static bool ranks_differ(const Arm arms[2]) {
  FOR_RANGE (i, arms[0].outputs.count)
    if (arms[0].outputs.items[i]->type->shape.count != arms[1].outputs.items[i]->type->shape.count)
      return true;
  return false;
}

// Whether a result has two shapes, between which a condition on symbols could select.
static bool decides_sizes(const Builder *b, const Arm arms[2]) {
  FOR_RANGE (i, arms[0].outputs.count) {
    const Type *first = arms[0].outputs.items[i]->type, *second = arms[1].outputs.items[i]->type;
    if (!first->contents && types_alike(first, second) && builder_has_sizes(b, first) &&
        builder_has_sizes(b, second) &&
        !branches_type(b->c, NULL, arms[0].region.facts, arms[1].region.facts, first, second))
      return true;
  }
  return false;
}

static bool add_branches(Choice *choice, ValueList *results) {
  Importer *im = choice->im;
  Builder *b = im->builder;
  if (map_get(&im->sizing, choice->graphs[0]))
    choice->condition =
        builder_known(b, choice->condition, KNOWN_CLAMPED, structure_site(b->c, choice->node));
  Binding draft = draft_if(choice);
  Arm arms[2];
  FOR_RANGE (i, 2) arms[i] = read_arm(choice, draft, i);
  if (arms[0].misfit || arms[1].misfit) return add_possible(choice, arms, results);
  if (!arms[0].complete || !arms[1].complete) return false;
  if (ranks_differ(arms)) {
    if (!im->undecided) im->undecided = choice->node;
    return false;
  }
  if (draft.control.by_tensor && decides_sizes(b, arms)) {
    map_put(b->c, &im->sizing, choice->graphs[0], choice->node);
    return add_branches(choice, results);
  }
  OpenBranch open[] = {{arms[0].region, arms[0].outputs}, {arms[1].region, arms[1].outputs}};
  *results = branches_add(b, draft, open);
  return true;
}

bool importer_add_if(Importer *im, const OnnxNode *node, ValueList arguments, ValueList *results) {
  Context *c = im->c;
  if (arguments.count != 1) fail(c, ERROR_INVALID, "If takes one input, its condition");
  Choice choice = {.im = im, .node = node};
  FOR_RANGE (i, 2) {
    choice.graphs[i] = structure_graph(c, node, branch_names[i], 0);
    if (choice.graphs[i]->outputs.count < node->outputs.count)
      fail(c, ERROR_INVALID, "'%s' gives %d values, but the node has %d outputs", branch_names[i],
           choice.graphs[i]->outputs.count, node->outputs.count);
  }
  choice.condition =
      structure_single(im, node, "the condition", arguments.items[0], DTYPE_BOOL, -1);
  FOR_RANGE (i, choice.condition->type->known ? 2 : 0)
    if (prove(c, im->builder->facts, takes(c, choice.condition, i)))
      return add_inline(&choice, i, results);
  for (const Guess *guess = im->guesses; guess; guess = guess->earlier)
    if (guess->node == node->name)
      return add_only(&choice, guess->branch,
                      "whose results have ranks that the rest of the model does not take", results);
  return add_branches(&choice, results);
}

// Walks over syntax trees.
#include "frontend/syntax.h"

#include "ir/ops.h"

namespace heed::frontend {
namespace {

// The statement's own expressions, without those of its blocks.
std::vector<const Expr*> expressions(const Statement& statement) {
  std::vector<const Expr*> found;
  const auto add = [&](const std::optional<Expr>& expr) {
    if (expr) found.push_back(&*expr);
  };
  const auto add_all = [&](const std::vector<Expr>& list) {
    for (const Expr& expr : list) found.push_back(&expr);
  };
  std::visit(ir::Overloaded{[&](const stmt::Assign& assign) {
                              for (const Target& target : assign.targets) add_all(target.binders);
                              found.push_back(&assign.value);
                            },
                            [&](const stmt::Param& param) {
                              add_all(param.axes);
                              found.push_back(&param.initialiser);
                            },
                            [&](const stmt::AddLoss& loss) { found = {&loss.term}; },
                            [&](const stmt::For& loop) { found = {&loop.range}; },
                            [&](const stmt::If& branch) { found = {&branch.condition}; },
                            [&](const stmt::Return& exit) { found = {&exit.value}; },
                            [&](const stmt::Emit& emit) { found = {&emit.logits}; },
                            [&](const stmt::Generate& generate) {
                              add(generate.forcing);
                              add(generate.smoothing);
                            },
                            [&](const stmt::Classify& classify) {
                              found = {&classify.logits};
                              add(classify.smoothing);
                            }},
             statement.form);
  return found;
}

std::vector<const Block*> blocks(const Statement& statement) {
  if (const auto* loop = statement.as<stmt::For>()) return {&loop->body};
  if (const auto* generate = statement.as<stmt::Generate>()) return {&generate->body};
  if (const auto* branch = statement.as<stmt::If>()) return {&branch->then, &branch->otherwise};
  return {};
}

void gather(const Expr& expr, Mentions& found) {
  walk(expr, [&](const Expr& part) {
    ++found.size;
    if (part.kind == Expr::Kind::Name) found.read.push_back({part.text, part.span});
    if (part.kind == Expr::Kind::Binder) found.indices.push_back({part.text, part.span});
  });
}

void gather(const Statement& statement, Mentions& found) {
  for (const Expr* expr : expressions(statement)) gather(*expr, found);
  if (const auto* assign = statement.as<stmt::Assign>()) {
    for (const Target& target : assign->targets) found.written.push_back(target.name);
  } else if (const auto* param = statement.as<stmt::Param>()) {
    found.written.insert(found.written.end(), param->names.begin(), param->names.end());
  } else if (const auto* loop = statement.as<stmt::For>()) {
    found.indices.push_back(loop->index);
  } else if (const auto* generate = statement.as<stmt::Generate>()) {
    found.indices.insert(found.indices.end(), {generate->previous, generate->step});
  }
  for (const Block* block : blocks(statement)) {
    for (const Statement& inner : *block) gather(inner, found);
  }
  ++found.size;
}

}  // namespace

void walk(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const Expr& operand : expr.operands) walk(operand, visit);
}

Mentions mentions(const Expr& expr) {
  Mentions found;
  gather(expr, found);
  return found;
}

Mentions mentions(const Statement& statement) {
  Mentions found;
  gather(statement, found);
  return found;
}

Mentions mentions(const Routine& routine) {
  Mentions found;
  for (const std::vector<Formal>* formals : {&routine.options, &routine.inputs}) {
    for (const Formal& formal : *formals) {
      found.written.push_back(formal.name);
      if (formal.fallback) gather(*formal.fallback, found);
      if (!formal.type) continue;
      std::vector<Expr> axes = formal.type->axes;
      if (formal.type->ids) axes.push_back(*formal.type->ids);
      for (const Expr& axis : axes) {
        if (axis.kind == Expr::Kind::Name) found.written.push_back({axis.text, axis.span});
        gather(axis, found);
      }
    }
  }
  for (const Statement& statement : routine.body) gather(statement, found);
  return found;
}

}  // namespace heed::frontend

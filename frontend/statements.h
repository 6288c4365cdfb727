// Runs statements.
#pragma once

#include <functional>
#include <span>

#include "frontend/operands.h"

namespace heed::frontend {

// Reports the error of each statement that has one, and goes on to the next.
void execute(Context& context, Scope& scope, const Block& block);
// Runs `action` for the statement. If it fails, the names that it would have set are poisoned.
void guarded(Context& context, Scope& scope, const Statement& statement,
             const std::function<void()>& action);
// Runs one statement. Throws a Diagnostic for a mistake in it.
void run(Context& context, Scope& scope, const Statement& statement);
// Counts the names in statements that are not run as used, so that they draw no complaint.
void pass_over(Context& context, Scope& scope, std::span<const Statement> statements);

Diagnostic redeclared(const Name& name, Span earlier);
// Adds a name that the scope must not have yet.
void declare(Scope& scope, const Name& name, Value value, Binding::Role role);
// Assigns or rebinds a name, under the rules for loops.
void store(Context& context, Scope& scope, const Name& name, Value value, Binding::Role role);

// loops.cpp

void run_for(Context& context, Scope& scope, const Statement& statement);
// Opens a carry for each `var` that `statement` assigns, and runs `body` once, for a general step.
void run_over_length(Context& context, Scope& scope, const Statement& statement, const Name& index,
                     const Axis& axis, bool reverse,
                     const std::function<void(Scope&, const Index&)>& body);
// How many of the target's first subscripts are the indices of the loops around it.
std::size_t count_collecting(Context& context, const Target& target);
// Makes `part` this step's part of the tensor that the loops over `indices` collect.
void collect(Context& context, Scope& scope, const Name& name,
             const std::vector<std::string>& indices, const Tensor& part);

// layers.cpp

bool is_construction(Scope& scope, const stmt::Assign& assign);
void construct(Context& context, Scope& scope, const stmt::Assign& assign);
void declare_parameters(Context& context, Scope& scope, const stmt::Param& param);

// objectives.cpp

void run_generate(Context& context, Scope& scope, const Statement& statement);
void run_emit(Context& context, Scope& scope, const stmt::Emit& emit);
void run_classify(Context& context, Scope& scope, const stmt::Classify& classify);
// Throws if an input or parameter of a model has the name of the decoder's own input.
void check_not_reserved(const Context& context, const std::string& name, Span where);
void add_loss(Context& context, Scope& scope, const stmt::AddLoss& loss);

}  // namespace heed::frontend

// Places errors in the user's code, and keeps the walk within its limits.
#include "frontend/context.h"

#include "frontend/limits.h"

namespace heed::frontend {

Span Context::in_user_code(Span span) const {
  for (auto open = frames.rbegin(); open != frames.rend() && sources.in_library(span); ++open) {
    if (open->call.known()) span = open->call;
  }
  return span;
}

void Context::locate(Span span) {
  here = span;
  space.build.locate(sources.locate(in_user_code(span)));
}

bool Context::attempt(Span where, const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Diagnostic& mistake) {
    report(mistake, where);
  } catch (const UserError& limit) {
    report(error({}, "{}", limit.what()).fatal(), where);
  } catch (const Poisoned&) {
    require(out.diagnostics.failed(), "a statement was given up without a reason");
  }
  return false;
}

void Context::report(Diagnostic diagnostic, Span statement) {
  if (!diagnostic.where.known()) diagnostic.where = here.known() ? here : statement;
  if (sources.in_library(diagnostic.where)) {
    diagnostic = diagnostic.note("this arises in the library", diagnostic.where);
    diagnostic.where = in_user_code(statement);
  }
  constexpr int kMostCalls = 3;
  int calls = 0;
  for (auto open = frames.rbegin(); open != frames.rend() && calls < kMostCalls; ++open) {
    if (!open->call.known() || sources.in_library(open->call) || open->call == diagnostic.where) {
      continue;
    }
    diagnostic = diagnostic.note(open->callee + " is called", open->call);
    ++calls;
  }
  out.diagnostics.report(diagnostic);
}

Descent::Descent(Context& context, Span where) : depth_(context.depth) {
  context.locate(where);
  context.space.spend(1);
  if (depth_ == kMaxDepth) {
    throw error(where, "with its calls written out, this is nested more than {} deep", kMaxDepth)
        .fatal();
  }
  ++depth_;
}

}  // namespace heed::frontend

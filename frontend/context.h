// The state of one elaboration, which every part of the walk shares.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/elaborate.h"
#include "frontend/value.h"

namespace heed::frontend {

// Thrown to give up a statement whose error has been reported already.
struct Poisoned {};

// A call, or a construction, in progress. The first is the entry.
struct Frame {
  const Routine* routine = nullptr;
  std::string callee;  // Quoted, as the caller spells it.
  Span call;
  std::string path;              // Prefixes the names of parameters and values.
  Instance* instance = nullptr;  // Of a layer.
  bool declaring = false;        // Whether parameters may be made here.
  bool frozen = false;
  std::optional<Value> returned;
};

struct Collection {
  Name name;
  std::vector<std::string> indices;  // Of the loops that collect it; this one is last.
  std::map<std::int64_t, Tensor> steps;
};

struct Loop {
  std::string index;
  Axis axis;
  bool reverse = false;
  std::size_t frame = 0;     // How many frames are open around it.
  std::optional<Index> row;  // A loop over a length has one step, which varies with this.
  std::int64_t step = 0;
  std::map<std::string, Collection> collections;
};

// What a model's `generate`, `classify` or `tag` has made.
struct Objective {
  Span where;
  std::optional<Tensor> logits;
  Span logits_where;
  Axis classes;
  bool decoding = false;  // Within a `generate`.
  std::optional<ir::Value> loss;
  std::optional<ir::Value> cross_entropy;
};

struct Context {
  Context(const Program& program, const Request& request, Elaboration& out)
      : sources(program.sources), request(request), out(out), space(out.graph) {}

  const Sources& sources;
  const Request& request;
  Elaboration& out;
  Space space;

  Scope library;
  Scope file{&library};
  std::deque<Instance> instances;
  std::deque<Frame> frames;
  std::deque<Loop> loops;

  std::map<std::string, Tensor> inputs;
  Objective objective;
  std::vector<ir::Value> loss_terms;
  std::map<std::string, int> times_watched;
  bool rehearsing = false;  // While set, loss terms and watches are not recorded.

  // By the places where they are bound.
  std::map<Span, std::string> locals;
  std::set<Span> used;
  std::map<Span, std::string> vars;
  std::set<Span> carried;

  Span here;  // The expression or statement in hand.
  int depth = 0;

  Frame& frame() { return frames.back(); }
  // The scope around a routine: the library does not see the user's names.
  Scope& home(const Routine& routine) {
    return sources.in_library(routine.name.span) ? library : file;
  }
  // Whether the routine in hand has a loop open.
  bool in_loop() const { return !loops.empty() && loops.back().frame == frames.size(); }
  // `span`, or if that is in the library, the user's call that led there.
  Span in_user_code(Span span) const;
  // Makes `span` the place of later nodes, and of errors that name none.
  void locate(Span span);
  // The walk over the syntax counts as work.
  template <class Syntax>
  Mentions mentions(const Syntax& syntax) {
    Mentions found = frontend::mentions(syntax);
    space.spend(found.size);
    return found;
  }

  // Runs `action`, and reports its error, if any. Returns whether it succeeded.
  bool attempt(Span where, const std::function<void()>& action);
  // Adds the calls that led here. Throws Abandoned if checking cannot go on.
  void report(Diagnostic diagnostic, Span statement);
  // Gives up silently if an earlier error may be the cause of the one in hand.
  void unless_failed() const {
    if (out.diagnostics.failed()) throw Poisoned{};
  }
};

// Keeps an element on a stack for as long as it lives.
template <class T>
class Pushed {
 public:
  Pushed(std::deque<T>& stack, T element) : stack_(stack) { stack.push_back(std::move(element)); }
  Pushed(const Pushed&) = delete;
  Pushed& operator=(const Pushed&) = delete;
  ~Pushed() { stack_.pop_back(); }

 private:
  std::deque<T>& stack_;
};

// Counts one step, and one level of the walk for as long as it lives.
class Descent {
 public:
  Descent(Context& context, Span where);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

 private:
  int& depth_;
};

}  // namespace heed::frontend

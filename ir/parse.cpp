// Reads the text of a graph, or of a plan, back.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "ir/elementwise.h"
#include "ir/error.h"
#include "ir/operands.h"
#include "ir/placement.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "ir/verify_plan.h"

namespace heed::ir {
namespace {

constexpr std::int64_t kMaxElements = std::int64_t{1} << 40;
constexpr std::size_t kMaxRank = 26;

template <std::size_t... kAlternative>
Op make_op(std::size_t alternative, std::index_sequence<kAlternative...>) {
  return std::array{Op(std::in_place_index<kAlternative>)...}[alternative];
}

template <class Names>
std::optional<std::size_t> position_in(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Plan parse() {
    read_graph();
    if (!rest_.empty()) read_plan();
    return std::move(plan_);
  }

  void read_graph() {
    while (skip_space(), !rest_.empty() && !at("buffer")) statement();
    const int last_line = line_;
    if (!open_.empty()) fail("expected `}`");
    for (const auto& [name, line, place, operand] : uses_) {
      line_ = line;
      if (!values_.contains(name)) fail(fmt::format("%{} is not defined", name));
      (operand < 0 ? graph_.outputs[place].value : graph_.nodes[place].operands[operand]) =
          values_[name];
    }
    try {
      verify(graph_);
    } catch (const InternalError& error) {
      throw UserError(fmt::format("the graph is not valid: {}", error.what()));
    }
    line_ = last_line;
  }

  // The forms of syntax::spell.
  void text(std::string& text) {
    expect("\"");
    for (bool escaped = false; !rest_.empty() && (escaped || rest_[0] != '"');
         rest_.remove_prefix(1)) {
      escaped = !escaped && rest_[0] == '\\';
      if (!escaped) text += rest_[0];
    }
    expect("\"");
  }
  template <class T>
  void number(T& value) {
    skip_space();
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail("expected a number");
    rest_.remove_prefix(end - rest_.data());
  }
  template <class T>
  void integer(std::string_view key, T& value) {
    expect(key);
    number(value);
    if (value < 0 || value > kMaxElements) fail("the number is out of range");
  }
  void size(std::string_view key, std::int64_t& value, std::int64_t usual) {
    value = usual;
    if (!at(key)) return;
    integer(key, value);
    if (value == 0) fail("a size is at least 1");
  }
  void flag(std::string_view key, bool& set) { set = accept(key); }
  void index(std::string_view key, IndexId& index) {
    expect(key);
    index = index_name();
  }
  void over(Rows& over) { over = accept("over") ? rows() : Rows{}; }
  void subscripts(const std::vector<Labels*>& labels) {
    expect("\"");
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (i > 0) expect(i + 1 == labels.size() ? "->" : ",");
      *labels[i] = take_word();
    }
    expect("\"");
  }
  void renames(std::vector<std::pair<IndexId, IndexId>>& pairs) {
    while (accept("with")) {
      pairs.emplace_back(index_name(), 0);
      index("as", pairs.back().second);
    }
  }

 private:
  // Names are resolved at the end, since a carry refers ahead.
  struct Use {
    std::string name;
    int line;
    std::size_t place;
    int operand;  // -1 for an output.
  };

  [[noreturn]] void fail(std::string_view message) const {
    throw UserError(fmt::format("line {}: {}", line_, message));
  }

  static bool in_word(unsigned char c) {
    return std::isalnum(c) != 0 || c >= 128 || c == '_' || c == '.' || c == '\'';
  }

  void skip_space() {
    for (bool comment = false; !rest_.empty(); rest_.remove_prefix(1)) {
      comment = (comment || rest_[0] == '#') && rest_[0] != '\n';
      if (!comment && std::isspace(static_cast<unsigned char>(rest_[0])) == 0) return;
      if (rest_[0] == '\n') ++line_;
    }
  }

  bool at(std::string_view token) {
    skip_space();
    const bool runs_on =
        rest_.size() > token.size() && in_word(token.back()) && in_word(rest_[token.size()]);
    return rest_.starts_with(token) && !runs_on;
  }

  bool accept(std::string_view token) {
    if (!at(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("expected `{}`", token));
  }

  std::string take_word() {
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    rest_.remove_prefix(word.size());
    return word;
  }

  std::string word() {
    skip_space();
    std::string word = take_word();
    if (word.empty()) fail("expected a name");
    return word;
  }

  IndexId index_name() {
    const std::string name = word();
    const auto found = std::ranges::find(graph_.indices, name, &Index::name);
    if (found == graph_.indices.end()) fail(fmt::format("there is no index `{}`", name));
    return static_cast<IndexId>(found - graph_.indices.begin());
  }

  Rows rows() {
    Rows rows;
    if (!accept("<")) return rows;
    do rows |= {index_name()};
    while (accept(","));
    expect(">");
    return rows;
  }

  Type type() {
    const auto element = position_in(syntax::kElementNames, word());
    if (!element) fail("expected an element type, such as f32");
    Type type{static_cast<Element>(*element), rows(), {}};
    if (!accept("[")) return type;
    do {
      std::int64_t size = 0;
      number(size);
      if (size < 1 || size > kMaxElements / element_count(type.shape) ||
          type.shape.size() == kMaxRank) {
        fail("the shape is out of range");
      }
      type.shape.push_back(size);
    } while (accept(","));
    expect("]");
    return type;
  }

  Op op() {
    const std::string name = word();
    const auto functions = elementwise_table();
    if (const auto row = std::ranges::find(functions, name, &Elementwise::name);
        row != functions.end()) {
      return op::Map{row->function};
    }
    if (const auto kind = position_in(syntax::kReduceNames, name)) {
      return op::Reduce{static_cast<op::Reduce::Kind>(*kind)};
    }
    const auto alternative = position_in(syntax::kOpNames, name);
    if (!alternative) fail(fmt::format("there is no operator `{}`", name));
    return make_op(*alternative, std::make_index_sequence<std::variant_size_v<Op>>());
  }

  void node(bool stored) {
    const std::string name = word();
    if (!values_.emplace(name, graph_.size()).second)
      fail(fmt::format("%{} is defined twice", name));
    expect("=");
    Node node{.op = op(), .stored = stored};
    if (name.find_first_not_of("0123456789") != std::string::npos) node.name = name;
    for (bool more = accept("%"); more; more = accept(",") && accept("%")) {
      uses_.push_back({word(), line_, graph_.nodes.size(), static_cast<int>(node.operands.size())});
      node.operands.push_back(0);
    }
    syntax::spell(node.op, *this);
    expect(":");
    node.type = type();
    if (node.is<op::Input>()) inputs_.insert(node.as<op::Input>()->name);
    graph_.nodes.push_back(std::move(node));
  }

  void declare_index() {
    const std::string name = word();
    IndexId id = 0;
    if (accept("upto")) {
      const IndexId parent = index_name();
      if (parent == kBatch) fail("the batch has no prefix");
      id = graph_.add_index(name, graph_.indices[parent].length, parent);
    } else {
      std::string length;
      expect("in");
      text(length);
      const auto found = position_in(graph_.lengths, length);
      if (!found) fail(fmt::format("there is no length `{}`", length));
      id = graph_.add_index(name, static_cast<int>(*found));
    }
    if (graph_.indices[id].name != name) fail(fmt::format("`{}` is declared twice", name));
    if (accept("stepped")) graph_.stepped = id;
    if (accept("beams")) graph_.beam = id;
    graph_.indices[id].distinct = accept("distinct");
  }

  void statement() {
    const bool stored = accept("store");
    if (stored) expect("%");
    if (stored || accept("%")) {
      node(stored);
    } else if (accept("length")) {
      text(graph_.lengths.emplace_back());
    } else if (accept("index")) {
      declare_index();
    } else if (accept("batched")) {
      graph_.batched = true;
    } else if (accept("output")) {
      Output& output = graph_.outputs.emplace_back();
      std::string spelling;
      text(spelling);
      Port& port = output.port = Port::output(spelling);
      if (port.is_gradient && inputs_.contains(port.name)) port.role = Port::Role::Input;
      expect("=");
      expect("%");
      uses_.push_back({word(), line_, graph_.outputs.size() - 1, -1});
      output.total = accept("total");
    } else if (!open_.empty() && accept("}")) {
      graph_.regions[open_.back()].end = graph_.size();
      open_.pop_back();
    } else {
      const auto kind = position_in(syntax::kRegionNames, word());
      if (!kind) fail("expected a declaration, a node or a region");
      open_.push_back(graph_.regions.size());
      graph_.regions.push_back({static_cast<Region::Kind>(*kind), graph_.size(), 0, rows()});
      expect("{");
    }
  }

  Value value() {
    expect("%");
    const std::string name = word();
    if (!values_.contains(name)) fail(fmt::format("%{} is not defined", name));
    return values_[name];
  }

  std::vector<Value> values_after(std::string_view key) {
    std::vector<Value> values;
    for (bool more = accept(key) && at("%"); more; more = accept(",")) values.push_back(value());
    return values;
  }

  void buffer() {
    const Value owner = value();
    expect(":");
    const Type kept = type();
    const Type& whole = graph_[owner].type;
    if (kept.element != whole.element || kept.shape != whole.shape)
      fail("a buffer has the element and shape of its value");
    const auto space = position_in(syntax::kSpaceNames, word());
    if (!space) fail("expected external, prepared, arena or scratch");
    Buffer buffer{static_cast<Buffer::Space>(*space), kept.rows};
    size("points", buffer.points, 1);
    if (accept("ring")) buffer.ring = rows();
    if (!plan_.buffers.emplace(owner, buffer).second) fail("a value has one buffer");
  }

  LoopNest nest() {
    LoopNest nest;
    do {
      LoopNest::Item& item = nest.items.emplace_back(LoopNest::Item{value()});
      if (!accept("[")) continue;
      number(item.part);
      expect("]");
    } while (accept(","));
    return nest;
  }

  // Its region is the one that holds what it computes.
  Step kernel(Rows bound) {
    const Rows parallel = rows();
    expect("@");
    Kernel kernel{.name = word(), .bound = bound};
    expect("{");
    expect("schedule");
    const auto kind = position_in(syntax::kScheduleNames, word());
    if (!kind) fail("expected a schedule, such as rows or product");
    kernel.schedule.kind = static_cast<Schedule::Kind>(*kind);
    syntax::spell_schedule(kernel.schedule, *this);
    kernel.reads = values_after("reads");
    expect("nest");
    do kernel.nests.push_back(nest());
    while (accept("nest"));
    kernel.writes = values_after("writes");
    const auto region = std::ranges::find_if(graph_.regions, [&](const Region& each) {
      return !each.is_scan() && each.contains(kernel.first());
    });
    if (region == graph_.regions.end() || region->rows != parallel)
      fail("the graph has no such kernel over these rows");
    kernel.region = *region;
    expect("}");
    plan_.kernels.push_back(std::move(kernel));
    return {static_cast<int>(plan_.kernels.size()) - 1};
  }

  std::vector<Step> steps(Rows bound) {
    std::vector<Step> steps;
    for (expect("{"); !accept("}");) {
      if (accept("parallel")) {
        steps.push_back(kernel(bound));
        continue;
      }
      Step loop;
      index("for", loop.index);
      if (bound.has(loop.index)) fail("a loop over this index is open already");
      loop.reverse = accept("reverse");
      loop.body = this->steps(bound | Rows{loop.index});
      if (loop.body.empty()) fail("a loop is empty");
      steps.push_back(std::move(loop));
    }
    return steps;
  }

  void read_plan() {
    while (accept("buffer")) buffer();
    expect("prepare");
    plan_.prepare = steps({});
    expect("run");
    plan_.run = steps({});
    if (skip_space(), !rest_.empty()) fail("expected the end of the plan");
    try {
      verify_against_graph(plan_);
      place_buffers(plan_);
      verify(plan_);
      share_code(plan_);
    } catch (const InternalError& error) {
      throw UserError(fmt::format("the plan is not valid: {}", error.what()));
    }
  }

  std::string_view rest_;
  int line_ = 1;
  Plan plan_;
  Graph& graph_ = plan_.graph;
  std::map<std::string, Value> values_;
  std::set<std::string> inputs_;
  std::vector<Use> uses_;
  std::vector<std::size_t> open_;
};

}  // namespace

Graph parse_graph(std::string_view text) { return parse_plan(text).graph; }

Plan parse_plan(std::string_view text) { return Parser(text).parse(); }

}  // namespace heed::ir

// The expression emitter, which every kernel generator shares. It computes any pointwise value at
// given coordinates, loading the stored values that it comes down to.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "backend/code.h"
#include "ir/compiled.h"

namespace heed::backend {

// A coordinate for each index in scope.
using Point = std::map<ir::IndexId, Int>;

// The constant is kept apart so that slices of slices meet at equal coordinates.
struct Coordinate {
  Int base;
  std::int64_t offset = 0;

  Int value() const { return base + offset; }
};

// `count` neighbouring elements along feature axis `axis`, or one element if there is no such axis.
struct Access {
  Point point;
  std::vector<Coordinate> features;
  int axis = -1;
  int count = 1;

  Access at(ir::IndexId index, Int coordinate) const;
  Access scalar() const { return {point}; }
  // The same elements, of a value whose axes are `to` instead of `from`.
  Access relabelled(const ir::Labels& from, const ir::Labels& to) const;
};

// The part of a loop that one task runs.
struct Range {
  Int begin;
  Int end;
};

// The part of one index that loops over rows are confined to.
struct Window {
  ir::IndexId index = 0;
  Range range;
};

class Emitter {
 public:
  // `code` is a kernel: its parameters are the frame, the task and the scratch memory.
  Emitter(Code& code, const ir::Plan& plan, const ir::Kernel& kernel);
  virtual ~Emitter() = default;

  const ir::Plan& plan() const { return plan_; }
  Code& code() const { return code_; }
  const ir::Graph& graph() const { return graph_; }
  const ir::Kernel& kernel() const { return kernel_; }
  const ir::Buffer& buffer(ir::Value value) const { return plan_.buffers.at(value); }
  Int task() const { return code_.parameter(1); }
  Int scratch() const { return code_.parameter(2); }

  const ir::Schedule& schedule() const { return kernel_.schedule; }
  // Tasks see the points of the schedule's grid by number.
  Int point_count();
  Point point(Int number);
  // This task's points, which are never none.
  Range own_points();
  // From here on, scratch that holds several of the task's points is used for this one, from 0.
  void set_own_point(Int number) { own_point_ = number; }
  void set_window(const std::optional<Window>& window) { window_ = window; }
  const std::optional<Window>& window() const { return window_; }
  // The longest that the index runs in this batch.
  Int extent(ir::IndexId index);

  // How far `index` runs at this point.
  virtual Int length(ir::IndexId index, const Point& point);

  // Visits each point of `rows` that is not padding.
  void for_rows(ir::Rows rows, const Point& point, const std::function<void(const Point&)>& body);
  // Covers [0, size) with vectors, and a shorter one at the end. `range` starts at a multiple of
  // `width`, and ends at one or at `size` or beyond.
  void for_vectors(std::int64_t size, int width, const std::optional<Range>& range,
                   const std::function<void(Int, int)>& body);
  // Covers `shape`, with vectors along `axis` if there is one. `range` limits the first axis.
  void for_features(const Point& point, const ir::Shape& shape, int axis, int width,
                    const std::optional<Range>& range,
                    const std::function<void(const Access&)>& body);

  // The result may be one element where all `access.count` are the same.
  Lanes get(ir::Value value, const Access& access);
  Lanes get_real(ir::Value value, const Access& access) {
    return code_.convert(get(value, access), ir::Element::F32);
  }
  // Stores the lanes if the value has a buffer, and lets `get` find them in either case.
  void put(ir::Value value, const Access& access, Lanes lanes);
  // Only the latter.
  void remember(ir::Value value, const Access& access, Lanes lanes) {
    known_[key(value, access)] = lanes;
  }
  Lanes load(ir::Value value, const Access& access);
  // Computes and puts a loop nest's pointwise items.
  void run(const ir::LoopNest& nest, const Access& access);

  virtual Int base_address(ir::Value value);
  // Of the access's first element.
  Int address(ir::Value value, const Access& access);
  Int row_address(ir::Value value, const Point& wanted);
  // Zeroes the other half of a last word that is half full, since products read whole words.
  void pad_rows(const Point& point);
  // Entry `number` of one of the lists of ir::Groups, for the distinct index `token`.
  Int group_list(ir::IndexId token, std::size_t list_offset, Int number);
  // A point's number along `index` and the batch, as ir::Groups has them, and the reverse.
  Int point_number(ir::IndexId index, const Point& point);
  Access at_number(const Access& access, ir::IndexId index, Int number);
  // The id that a Gather or Scatter uses: 0, and a fault, if it is outside the table.
  Int checked_id(ir::Value access, const Point& point, std::int64_t table_size);

 protected:
  // How a kernel learns of the run. `once` gives eight bytes of the ir::Frame.
  virtual Int once(std::size_t offset, bool is_address);
  // Eight bytes of the value's ir::Operand.
  virtual Int from_table(ir::Value value, std::size_t offset);
  virtual Int position(ir::IndexId index);
  virtual Int given_stride(ir::Value value, ir::IndexId index);

 private:
  using Key = std::tuple<ir::Value, std::vector<std::pair<llvm::Value*, std::int64_t>>, int, int>;

  Point follow_ancestors(const ir::Buffer& layout, Point point);
  Key key(ir::Value value, const Access& access);
  // The number of the first element in row-major order, and the distance between lanes.
  std::pair<Int, std::int64_t> flatten(const ir::Shape& shape, const Access& access);
  Lanes load_as(ir::Value value, const ir::Shape& shape, const Access& access);
  Lanes operand(const ir::Node& node, int position, const Access& access);
  Lanes compute(ir::Value value, const Access& access);
  Lanes gather(ir::Value value, const Access& access);
  Lanes draw(ir::Value value, const Access& access);
  Lanes carry(const ir::Node& node, const Access& access);

  Code& code_;
  const ir::Plan& plan_;
  const ir::Graph& graph_;
  const ir::Kernel& kernel_;
  Int own_point_;
  std::optional<Window> window_;
  std::map<std::size_t, Int> fields_;
  std::map<ir::Value, Int> bases_;
  std::map<std::pair<ir::Value, ir::IndexId>, Int> strides_;
  std::map<Key, Lanes> known_;
  std::int64_t known_scope_ = 0;
};

}  // namespace heed::backend

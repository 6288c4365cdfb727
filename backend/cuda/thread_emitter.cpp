#include "backend/cuda/thread_emitter.h"

namespace heed::backend::cuda {

using namespace ir;
using gpu::Control;
using Kind = gpu::Argument::Kind;

Point ThreadEmitter::origin() {
  Point point;
  for (const IndexId index : kernel().bound.list()) point[index] = position(index);
  return point;
}

Int ThreadEmitter::base_address(Value value) {
  const Buffer& layout = buffer(value);
  const bool is_scratch = layout.space == Buffer::Space::Scratch;
  const bool strided = layout.space == Buffer::Space::External && !layout.rows.empty();
  const Int given =
      thread_code_.argument({Kind::Buffer, value}, !is_scratch, strided ? 1 : gpu::kAlignment);
  return is_scratch ? scratch_ + given : given;
}

Int ThreadEmitter::length(IndexId index, const Point& point) {
  if (scan_ == nullptr || index == kBatch || graph().indices[index].parent)
    return Emitter::length(index, point);
  const Int entry = (point.at(kBatch) & (ScanPlace::kExamples - 1)) +
                    graph().indices[index].length * ScanPlace::kExamples;
  return code().from_id(code().load(scan_->lengths + entry * 4, Element::I32, 1, kUntagged));
}

Int ThreadEmitter::control(std::size_t offset) {
  if (!controls_.contains(offset)) {
    controls_[offset] = code().at_entry([&] {
      return code().load_integer(thread_code_.argument({Kind::Control}, true) + offset, 64);
    });
  }
  return controls_[offset];
}

Int ThreadEmitter::once(std::size_t offset, bool is_address) {
  if (offset == offsetof(Frame, key)) return control(offsetof(Control, key));
  if (offset == offsetof(Frame, first_example)) return control(offsetof(Control, first_example));
  return thread_code_.argument({Kind::Field, static_cast<std::int64_t>(offset)}, is_address);
}

Int ThreadEmitter::from_table(Value value, std::size_t offset) {
  const bool is_site = offset == offsetof(Operand, site);
  // A scan shares its code with no other, and has no registers to spare.
  if (scan_ != nullptr)
    return code().integer(is_site ? graph()[value].as<op::Random>()->site : value);
  return thread_code_.argument({is_site ? Kind::Site : Kind::Number, value}, false);
}

Int ThreadEmitter::position(IndexId index) {
  if (scan_ != nullptr && scan_->positions.contains(index)) return scan_->positions.at(index);
  return index == graph().stepped ? control(offsetof(Control, position)) : Emitter::position(index);
}

Int ThreadEmitter::given_stride(Value value, IndexId index) {
  return thread_code_.argument({Kind::Stride, value, index}, false);
}

}  // namespace heed::backend::cuda

// A small typed builder over LLVM, so that generators read like the loops that they emit. LLVM's
// own headers stay behind it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/target.h"
#include "ir/arithmetic.h"
#include "ir/type.h"

namespace llvm {
class BasicBlock;
class IRBuilderBase;
class Module;
class Value;
}  // namespace llvm

namespace heed::backend {

class Code;

// An integer or address, or a vector of integers. Comparisons are signed; division and shifts are
// unsigned.
struct Int {
  Code* code = nullptr;
  llvm::Value* value = nullptr;

  Int like(std::int64_t constant) const;
};

enum class IntOp : std::uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Less,
  Equal,
  Below
};
Int apply(IntOp op, Int a, Int b);

// Constants take the type of the other operand.
struct IntOrConstant {
  IntOrConstant(Int value) : value(value) {}
  template <std::integral T>
  IntOrConstant(T constant) : constant(static_cast<std::int64_t>(constant)) {}

  Int like(Int other) const { return value.code != nullptr ? value : other.like(constant); }

  Int value;
  std::int64_t constant = 0;
};

inline Int operator+(Int a, IntOrConstant b) { return apply(IntOp::Add, a, b.like(a)); }
inline Int operator-(Int a, IntOrConstant b) { return apply(IntOp::Sub, a, b.like(a)); }
inline Int operator*(Int a, IntOrConstant b) { return apply(IntOp::Mul, a, b.like(a)); }
inline Int operator/(Int a, IntOrConstant b) { return apply(IntOp::Div, a, b.like(a)); }
inline Int operator%(Int a, IntOrConstant b) { return apply(IntOp::Rem, a, b.like(a)); }
inline Int operator&(Int a, IntOrConstant b) { return apply(IntOp::And, a, b.like(a)); }
inline Int operator|(Int a, IntOrConstant b) { return apply(IntOp::Or, a, b.like(a)); }
inline Int operator^(Int a, IntOrConstant b) { return apply(IntOp::Xor, a, b.like(a)); }
inline Int operator<<(Int a, IntOrConstant b) { return apply(IntOp::ShiftLeft, a, b.like(a)); }
inline Int operator>>(Int a, IntOrConstant b) { return apply(IntOp::ShiftRight, a, b.like(a)); }
inline Int operator<(Int a, IntOrConstant b) { return apply(IntOp::Less, a, b.like(a)); }
inline Int equal(Int a, IntOrConstant b) { return apply(IntOp::Equal, a, b.like(a)); }
// 0 <= a < b
inline Int within(Int a, IntOrConstant b) { return apply(IntOp::Below, a, b.like(a)); }
Int min(Int a, IntOrConstant b);
// The value, if it is a compile-time constant.
std::optional<std::int64_t> constant_of(Int value);
inline Int ceil_div(Int a, IntOrConstant b) { return (a + b - 1) / b; }

// One element, or a vector of them: float for F32, else an integer of the same size. A scalar that
// meets a vector is repeated.
using Lanes = ir::Real;

// Which array an address is in. Accesses with different tags never overlap.
using Tag = int;
inline constexpr Tag kUntagged = -1;

// A mutable value, which LLVM turns into registers.
struct Variable {
  Code* code = nullptr;
  llvm::Value* slot = nullptr;

  Lanes get() const;
  void set(Lanes value) const;
};

// Builds one function.
class Code : public ir::Arithmetic {
 public:
  // Every parameter is 64 bits wide: an address for each 'p' of `signature`, an integer for each
  // 'i'.
  Code(llvm::Module& module, const Target& target, const std::string& name,
       std::string_view signature);
  ~Code() override;
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  const Target& target() const { return target_; }
  Int parameter(int position);
  // Calls a function of the same module, which need not be defined yet.
  void call(const std::string& name, const std::vector<Int>& arguments);

  // Control flow. `repeat` needs a range that is never empty, which lets LLVM hoist more out of the
  // loop; `loop` tests for that first.
  void repeat(Int begin, Int end, IntOrConstant step, const std::function<void(Int)>& body);
  void loop(Int begin, Int end, IntOrConstant step, const std::function<void(Int)>& body);
  void when(Int condition, const std::function<void()>& body);
  // What `body` loads is not used unless `condition` holds, and a target may leave it unread.
  virtual void guarded(Int /*condition*/, const std::function<void()>& body) { body(); }
  // Emits at the start of the function, where the result is available everywhere.
  Int at_entry(const std::function<Int()>& make);
  // Changes whenever a loop or a branch is left, and the values made in it go out of scope.
  std::int64_t scope() const { return scope_; }
  void leave_scope() { ++scope_; }
  Variable variable(Lanes initial);

  Int integer(std::int64_t value);
  Int select(Int condition, Int yes, Int no);
  Int resize(Int value, int bits);  // Truncates, or extends with zeros.
  Int load_integer(Int address, int bits);
  Int load_address(Int address);
  virtual void store_integer(Int address, Int value);
  void prefetch(Int address);

  // `stride` is in elements. A count of 1 is a scalar.
  virtual Lanes load(Int address, ir::Element element, int count, Tag tag, std::int64_t stride = 1);
  virtual void store(Int address, Lanes value, Tag tag, std::int64_t stride = 1);

  Lanes constant(double value, ir::Element element = ir::Element::F32);
  Lanes constant(double value, Lanes like) override;
  Lanes apply(ir::Instruction instruction, std::initializer_list<Lanes> operands) override;
  Lanes select(Int condition, Lanes yes, Lanes no);
  virtual Lanes convert(Lanes value, ir::Element element);
  Int is_nonzero(Lanes value);
  // An integer of up to 32 bits as an I32 element, and back (extended with its sign).
  Lanes as_id(Int value);
  Int from_id(Lanes value);

  static int count(Lanes value);
  Lanes spread(Lanes value, int count);
  // first, first + step, ..., as 32-bit integers.
  Int ramp(Int first, std::int64_t step, int count);
  // Picks from the lanes of `a` followed by those of `b`.
  Lanes shuffle(Lanes a, Lanes b, const std::vector<int>& picks);
  // Reduces each vector to one value, and returns these as the lanes of one vector. The vectors
  // must be of one size, and their number a power of two.
  Lanes fold(std::vector<Lanes> vectors, const std::function<Lanes(Lanes, Lanes)>& combine);

  // Products work on 32-bit words, each one F32, two BF16 or four bytes. Sums of bytes are I32.
  Lanes as_words(Lanes value);
  // sum + a * b, for each word.
  Lanes multiply_add(Lanes sum, Lanes a, Lanes b, ir::Element element);

 protected:
  llvm::IRBuilderBase& builder();
  llvm::BasicBlock* new_block(const char* name);
  Lanes lanes(llvm::Value* value) { return {this, value}; }

 private:
  friend Int apply(IntOp op, Int a, Int b);
  friend struct Variable;
  struct State;

  const Target& target_;
  std::unique_ptr<State> state_;
  std::int64_t scope_ = 0;
};

}  // namespace heed::backend

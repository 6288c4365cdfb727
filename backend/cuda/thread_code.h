// The builder for a GPU kernel. Its code is that of one thread, whose vectors are the few
// neighbouring elements that one instruction can load.
#pragma once

#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "backend/code.h"
#include "ir/launch.h"

namespace heed::backend::cuda {

inline constexpr int kWarp = 32;

class ThreadCode final : public Code {
 public:
  // Fills in the launch's arguments as they are asked for.
  ThreadCode(llvm::Module& module, ir::gpu::Launch& launch);
  ~ThreadCode() override;

  ir::gpu::Launch& launch() const { return launch_; }
  Int argument(const ir::gpu::Argument& wanted, bool is_address, std::int64_t multiple_of = 1);
  // An address in the block's shared memory.
  Int shared(std::int64_t offset);
  // `global + offset`, or `shared` if `global` is null.
  Int global_or_shared(Int global, Int offset, Int shared);
  // The largest power of two, up to 16, that is known to divide the value.
  std::int64_t alignment(Int value);
  // Accesses with this tag are to memory that nothing writes during the launch.
  void set_read_only(Tag tag) { read_only_.insert(tag); }

  Int thread();
  Int block();
  Int blocks();
  // The quotient and the remainder. Both operands must be below 2^32: 32-bit division is several
  // times faster.
  std::pair<Int, Int> divide(Int a, IntOrConstant b);
  Int truth(bool holds);

  // Loads give zero and stores do nothing where `condition` fails, but there is no branch, so the
  // loads of several guarded bodies can be in flight together.
  void guarded(Int condition, const std::function<void()>& body) override;
  // Emits `body` with all its stores moved to the end, so it must have no loop, and read nothing
  // that it stores. A load cannot pass a store that might overlap it, so otherwise each store would
  // make the loads after it wait for another trip to memory.
  void storing_last(const std::function<void()>& body);
  void repeat_until(const std::function<Int()>& body);

  Lanes load(Int address, ir::Element element, int count, Tag tag,
             std::int64_t stride = 1) override;
  void store(Int address, Lanes value, Tag tag, std::int64_t stride = 1) override;
  void store_integer(Int address, Int value) override;
  using Code::apply;
  Lanes apply(ir::Instruction instruction, std::initializer_list<Lanes> operands) override;
  Lanes convert(Lanes value, ir::Element element) override;
  Lanes lane(Lanes vector, int position) { return shuffle(vector, vector, {position}); }
  Lanes join(std::span<const Lanes> scalars);

  // Inline PTX, with LLVM's constraints, that stays where it is put. Integers and addresses are
  // narrowed to what their constraint takes.
  std::vector<Lanes> ptx(const std::string& text, const std::string& constraints,
                         const std::vector<Lanes>& operands = {});
  Lanes operand(Int value) { return lanes(value.value); }

 private:
  Int special_register(const char* name);
  Int lane_address(Int address, ir::Element element, std::int64_t offset);
  void if_guard_holds(const std::function<void()>& body);

  ir::gpu::Launch& launch_;
  std::map<ir::gpu::Argument, Int> arguments_;
  std::unordered_map<llvm::Value*, std::int64_t> alignments_;
  std::set<Tag> read_only_;
  Int guard_;
  std::optional<std::vector<std::function<void()>>> waiting_stores_;
};

}  // namespace heed::backend::cuda

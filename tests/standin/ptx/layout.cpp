// Orders a kernel's instructions for reconvergence, and packs its registers.
#include "tests/standin/ptx/layout.h"

#include <utility>

namespace heed::standin {
namespace {

constexpr std::uint32_t kNone = ~0U;

struct Life {
  std::uint32_t block = kNone;
  std::uint32_t last_use = 0;
  std::uint32_t row = kNone;
  bool local = false;
};

// Calls visit(operand, is_written) for each register of an instruction, those that it reads first.
template <class Visit>
void for_each_register(Instruction& instruction, std::uint16_t outputs, Visit visit) {
  if (instruction.guarded) visit(instruction.guard, false);
  if (instruction.flow == Flow::Collective && !instruction.members.constant) {
    visit(instruction.members, false);
  }
  for (const bool written : {false, true}) {
    for (int i = 0; i < instruction.operand_count; ++i) {
      Operand& operand = instruction.operands[i];
      if (!operand.constant && (outputs >> i & 1) == written) visit(operand, written);
    }
  }
}

}  // namespace

void rank_instructions(Kernel& kernel) {
  std::vector<Instruction>& code = kernel.code;
  std::vector<bool> seen(code.size());
  std::vector<std::uint32_t> stack = {0};
  seen[0] = true;
  for (auto rank = static_cast<std::uint32_t>(code.size()); !stack.empty();) {
    const std::uint32_t pc = stack.back();
    const Instruction& instruction = code[pc];
    const bool ends = instruction.flow == Flow::Branch || instruction.flow == Flow::Exit;
    std::uint32_t next = kNone;
    if ((!ends || instruction.guarded) && !seen[pc + 1]) next = pc + 1;
    // What is visited first ranks last, and a loop's exit is usually further down than its body.
    if (instruction.flow == Flow::Branch && !seen[instruction.target] &&
        (next == kNone || instruction.target > next)) {
      next = instruction.target;
    }
    if (next == kNone) {
      code[pc].rank = --rank;
      stack.pop_back();
    } else {
      seen[next] = true;
      stack.push_back(next);
    }
  }
}

void assign_rows(Kernel& kernel, const std::vector<std::uint16_t>& outputs,
                 std::uint32_t registers) {
  std::vector<Instruction>& code = kernel.code;
  std::vector<bool> starts_block(code.size());
  for (const Instruction& instruction : code) {
    if (instruction.flow == Flow::Branch) starts_block[instruction.target] = true;
  }
  // A branch out does not end a block here: lanes that leave never see its registers again.
  std::vector<Life> lives(registers);
  for (std::uint32_t pc = 0, block = 0; pc < code.size(); ++pc) {
    block += starts_block[pc];
    for_each_register(code[pc], outputs[pc], [&](Operand operand, bool written) {
      Life& life = lives[operand.row];
      if (life.block == kNone) life = {.block = block, .local = written && !code[pc].guarded};
      life.local &= life.block == block;
      life.last_use = pc;
    });
  }

  // Wide and narrow rows never mix, so lanes that are elsewhere in the kernel keep their values.
  std::vector<std::uint32_t> spare[2];
  const auto assign = [&](Operand& operand) {
    Life& life = lives[operand.row];
    std::vector<std::uint32_t>& rows = spare[operand.wide];
    if (life.row == kNone && life.local && !rows.empty()) {
      life.row = rows.back();
      rows.pop_back();
    } else if (life.row == kNone) {
      life.row = std::exchange(kernel.register_rows, kernel.register_rows + 1 + operand.wide);
    }
    operand.row = life.row;
  };
  for (Kernel::SpecialUse& use : kernel.specials) assign(use.operand);
  std::vector<Operand> dying;
  for (std::uint32_t pc = 0; pc < code.size(); ++pc) {
    for_each_register(code[pc], outputs[pc], [&](Operand& operand, bool) {
      Life& life = lives[operand.row];
      assign(operand);
      if (life.last_use == pc && std::exchange(life.local, false)) dying.push_back(operand);
    });
    for (const Operand operand : dying) spare[operand.wide].push_back(operand.row);
    dying.clear();
  }
}

}  // namespace heed::standin

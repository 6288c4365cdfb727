#include "backend/cuda/thread_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace heed::backend::cuda {
namespace {

using ir::Element;
using ir::gpu::Argument;
using ir::gpu::kAlignment;

// NVPTX's address spaces.
constexpr unsigned kGeneric = 0;
constexpr unsigned kGlobal = 1;
constexpr unsigned kShared = 3;

llvm::Value* raw(Lanes value) { return static_cast<llvm::Value*>(value.handle); }
unsigned space_of(Int address) { return address.value->getType()->getPointerAddressSpace(); }

const Target& thread_target() {
  static const Target target = [] {
    Target scalar;
    scalar.fma = true;
    return scalar;
  }();
  return target;
}

void annotate(llvm::Function& function, const char* key, int value) {
  llvm::LLVMContext& context = function.getContext();
  llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
  function.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(
          context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                    llvm::ValueAsMetadata::get(number)}));
}

void forbid_hoisting(llvm::Function& function) {
  llvm::LLVMContext& context = function.getContext();
  llvm::MDNode* option =
      llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.licm.disable"));
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, option});
  loop->replaceOperandWith(0, loop);
  for (llvm::BasicBlock& block : function) {
    if (llvm::Instruction* branch = block.getTerminator())
      branch->setMetadata(llvm::LLVMContext::MD_loop, loop);
  }
}

}  // namespace

ThreadCode::ThreadCode(llvm::Module& module, ir::gpu::Launch& launch)
    : Code(module, thread_target(), launch.entry + "$draft", ""),
      launch_(launch),
      guard_(truth(true)) {}

// A function cannot gain parameters, so the body moves to a new one when they are all known.
ThreadCode::~ThreadCode() {
  llvm::IRBuilderBase& b = builder();
  llvm::Function* draft = b.GetInsertBlock()->getParent();
  std::vector<llvm::Type*> types;
  types.reserve(launch_.arguments.size());
  for (const Argument& wanted : launch_.arguments)
    types.push_back(arguments_[wanted].value->getType());
  llvm::Function* kernel =
      llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), types, false),
                             llvm::GlobalValue::ExternalLinkage, launch_.entry, draft->getParent());
  kernel->splice(kernel->begin(), draft);
  draft->eraseFromParent();
  for (llvm::Argument& parameter : kernel->args()) {
    llvm::Value* placeholder = arguments_[launch_.arguments[parameter.getArgNo()]].value;
    placeholder->replaceAllUsesWith(&parameter);
    placeholder->deleteValue();
  }
  // Hoisting the invariants of all of a scan's kernels out of its loop would exhaust the registers.
  if (launch_.team > 0) forbid_hoisting(*kernel);
  kernel->setDoesNotThrow();
  kernel->setConvergent();
  kernel->addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
  annotate(*kernel, "kernel", 1);
  annotate(*kernel, "maxntidx", launch_.threads);
  // Otherwise the assembler may spill, to fit more blocks on a multiprocessor.
  annotate(*kernel, "minctasm", 1);
}

Int ThreadCode::argument(const Argument& wanted, bool is_address, std::int64_t multiple_of) {
  if (!arguments_.contains(wanted)) {
    llvm::Type* type = builder().getInt64Ty();
    auto* placeholder = new llvm::Argument(is_address ? builder().getPtrTy(kGlobal) : type);
    alignments_[placeholder] = multiple_of;
    arguments_[wanted] = {this, placeholder};
    launch_.arguments.push_back(wanted);
  }
  return arguments_[wanted];
}

Int ThreadCode::shared(std::int64_t offset) {
  llvm::Module& module = *builder().GetInsertBlock()->getModule();
  llvm::GlobalVariable* memory = module.getGlobalVariable("shared_memory");
  if (memory == nullptr) {
    memory = new llvm::GlobalVariable(module, llvm::ArrayType::get(builder().getInt8Ty(), 0), false,
                                      llvm::GlobalValue::ExternalLinkage, nullptr, "shared_memory",
                                      nullptr, llvm::GlobalValue::NotThreadLocal, kShared);
    memory->setAlignment(llvm::Align(kAlignment));
  }
  alignments_[memory] = kAlignment;
  return Int{this, memory} + offset;
}

Int ThreadCode::global_or_shared(Int global, Int offset, Int shared) {
  llvm::IRBuilderBase& b = builder();
  const auto generic = [&](Int address) {
    return Int{this, b.CreateAddrSpaceCast(address.value, b.getPtrTy(kGeneric))};
  };
  return select({this, b.CreateIsNull(global.value)}, generic(shared), generic(global + offset));
}

// LLVM's own analysis looks only six operations deep, and addresses are often deeper.
std::int64_t ThreadCode::alignment(Int value) {
  if (const auto known = alignments_.find(value.value); known != alignments_.end())
    return known->second;
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value.value))
    return std::gcd(constant->getSExtValue(), kAlignment);
  const auto* operation = llvm::dyn_cast<llvm::Operator>(value.value);
  if (operation == nullptr) return 1;
  const auto of = [&](int i) { return alignment({this, operation->getOperand(i)}); };
  std::int64_t result = 1;
  switch (operation->getOpcode()) {
    case llvm::Instruction::Add:
    case llvm::Instruction::Sub:
    case llvm::Instruction::GetElementPtr:
      result = std::min(of(0), of(1));
      break;
    case llvm::Instruction::Mul:
      result = std::min(of(0) * of(1), kAlignment);
      break;
    case llvm::Instruction::Select:
      result = std::min(of(1), of(2));
      break;
    case llvm::Instruction::AddrSpaceCast:
      result = of(0);
      break;
    default:
      break;
  }
  return alignments_[value.value] = result;
}

// Read afresh each time, so that a scan's kernels do not keep each other's addresses in registers.
Int ThreadCode::special_register(const char* name) {
  return resize({this, raw(ptx(std::string("mov.u32 $0, %") + name + ";", "=r")[0])}, 64);
}

Int ThreadCode::thread() { return special_register("tid.x") & 1023; }
Int ThreadCode::block() { return special_register("ctaid.x"); }
Int ThreadCode::blocks() { return special_register("nctaid.x"); }

std::pair<Int, Int> ThreadCode::divide(Int a, IntOrConstant b) {
  const Int top = resize(a, 32);
  const Int bottom = resize(b.like(a), 32);
  const Int quotient = top / bottom;
  return {resize(quotient, 64), resize(top - quotient * bottom, 64)};
}

Int ThreadCode::truth(bool holds) { return {this, builder().getInt1(holds)}; }

void ThreadCode::guarded(Int condition, const std::function<void()>& body) {
  const Int outer = guard_;
  if (constant_of(condition) != 1) guard_ = constant_of(outer) == 1 ? condition : outer & condition;
  body();
  guard_ = outer;
}

void ThreadCode::storing_last(const std::function<void()>& body) {
  waiting_stores_.emplace();
  body();
  const std::vector<std::function<void()>> stores = *std::exchange(waiting_stores_, {});
  for (const std::function<void()>& store : stores) store();
}

void ThreadCode::repeat_until(const std::function<Int()>& body) {
  llvm::BasicBlock* head = new_block("until");
  llvm::BasicBlock* after = new_block("done");
  builder().CreateBr(head);
  builder().SetInsertPoint(head);
  builder().CreateCondBr(body().value, after, head);
  builder().SetInsertPoint(after);
  leave_scope();
}

// Unlike `when` it ends no scope, since a store makes no value.
void ThreadCode::if_guard_holds(const std::function<void()>& body) {
  if (constant_of(guard_) == 1) return body();
  llvm::BasicBlock* then = new_block("guarded");
  llvm::BasicBlock* after = new_block("done");
  builder().CreateCondBr(guard_.value, then, after);
  builder().SetInsertPoint(then);
  body();
  builder().CreateBr(after);
  builder().SetInsertPoint(after);
}

Int ThreadCode::lane_address(Int address, Element element, std::int64_t offset) {
  return address + offset * byte_size(element);
}

Lanes ThreadCode::load(Int address, Element element, int count, Tag tag, std::int64_t stride) {
  if (count > 1 && stride != 1) {
    std::vector<Lanes> scalars(count);
    for (int i = 0; i < count; ++i)
      scalars[i] = load(lane_address(address, element, i * stride), element, 1, tag);
    return join(scalars);
  }
  const std::int64_t bytes = std::max(alignment(address), byte_size(element));
  if (constant_of(guard_) != 1 && space_of(address) != kShared) {
    const Int zeros = argument({Argument::Kind::Zeros}, true, kAlignment);
    address = select(guard_, address,
                     {this, builder().CreatePointerCast(zeros.value, address.value->getType())});
  }
  const Lanes loaded = Code::load(address, element, count, tag);
  auto* instruction = llvm::cast<llvm::LoadInst>(raw(loaded));
  instruction->setAlignment(llvm::Align(bytes));
  if (read_only_.contains(tag)) {
    instruction->setMetadata(llvm::LLVMContext::MD_invariant_load,
                             llvm::MDNode::get(builder().getContext(), {}));
  }
  return loaded;
}

void ThreadCode::store(Int address, Lanes value, Tag tag, std::int64_t stride) {
  if (waiting_stores_) {
    waiting_stores_->emplace_back(
        [=, this, guard = guard_] { guarded(guard, [&] { store(address, value, tag, stride); }); });
    return;
  }
  const int size = count(value);
  const std::int64_t each = raw(value)->getType()->getScalarSizeInBits() / 8;
  if_guard_holds([&] {
    for (int i = 0; i < (stride == 1 ? 1 : size); ++i) {
      const Int place = address + i * stride * each;
      Code::store(place, stride == 1 ? value : lane(value, i), tag);
      llvm::cast<llvm::StoreInst>(builder().GetInsertBlock()->back())
          .setAlignment(llvm::Align(std::max(alignment(place), each)));
    }
  });
}

// Records a fault, unless one is recorded already. Many threads may do so at once.
void ThreadCode::store_integer(Int address, Int value) {
  if_guard_holds([&] {
    const Int earlier{this, builder().CreateLoad(value.value->getType(), address.value, true)};
    when(equal(earlier, 0), [&] { builder().CreateStore(value.value, address.value, true); });
  });
}

Lanes ThreadCode::apply(ir::Instruction instruction, std::initializer_list<Lanes> operands) {
  if (instruction != ir::Instruction::Ratio) return Code::apply(instruction, operands);
  const int size = count(std::ranges::max(operands, {}, count));
  llvm::Type* real = builder().getFloatTy();
  llvm::InlineAsm* divide = llvm::InlineAsm::get(llvm::FunctionType::get(real, {real, real}, false),
                                                 "div.approx.ftz.f32 $0, $1, $2;", "=f,f,f", false);
  std::vector<Lanes> quotients(size);
  for (int i = 0; i < size; ++i) {
    llvm::CallInst* call =
        builder().CreateCall(divide, {raw(lane(spread(operands.begin()[0], size), i)),
                                      raw(lane(spread(operands.begin()[1], size), i))});
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    quotients[i] = lanes(call);
  }
  return join(quotients);
}

Lanes ThreadCode::convert(Lanes value, Element element) {
  llvm::IRBuilderBase& b = builder();
  llvm::Type* type = raw(value)->getType();
  if (element != Element::BF16 || !type->isFPOrFPVectorTy()) return Code::convert(value, element);
  return lanes(b.CreateBitCast(b.CreateFPTrunc(raw(value), type->getWithNewType(b.getBFloatTy())),
                               type->getWithNewType(b.getInt16Ty())));
}

Lanes ThreadCode::join(std::span<const Lanes> scalars) {
  if (scalars.size() == 1) return scalars[0];
  llvm::Value* vector = llvm::PoisonValue::get(
      llvm::FixedVectorType::get(raw(scalars[0])->getType(), scalars.size()));
  for (std::size_t i = 0; i < scalars.size(); ++i)
    vector = builder().CreateInsertElement(vector, raw(scalars[i]), i);
  return lanes(vector);
}

std::vector<Lanes> ThreadCode::ptx(const std::string& text, const std::string& constraints,
                                   const std::vector<Lanes>& operands) {
  llvm::IRBuilderBase& b = builder();
  std::vector<llvm::Type*> results;
  std::vector<llvm::Type*> types;
  std::vector<llvm::Value*> values;
  for (const llvm::StringRef constraint : llvm::split(constraints, ',')) {
    if (constraint.empty() || constraint.starts_with("~")) continue;
    llvm::Type* type = constraint.ends_with("f") ? b.getFloatTy()
                                                 : b.getIntNTy(constraint.ends_with("l") ? 64 : 32);
    if (constraint.starts_with("=")) {
      results.push_back(type);
      continue;
    }
    llvm::Value* value = raw(operands[values.size()]);
    types.push_back(type);
    values.push_back(value->getType()->isIntegerTy() && type->isIntegerTy()
                         ? b.CreateZExtOrTrunc(value, type)
                         : b.CreateBitOrPointerCast(value, type));
  }
  llvm::Type* result = results.empty()       ? b.getVoidTy()
                       : results.size() == 1 ? results[0]
                                             : llvm::StructType::get(b.getContext(), results);
  llvm::CallInst* call = b.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text, constraints, true),
      values);
  call->setConvergent();
  std::vector<Lanes> parts;
  parts.reserve(results.size());
  for (unsigned i = 0; i < results.size(); ++i)
    parts.push_back(lanes(results.size() == 1 ? call : b.CreateExtractValue(call, i)));
  return parts;
}

}  // namespace heed::backend::cuda

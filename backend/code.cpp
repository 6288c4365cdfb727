#include "backend/code.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ir/elementwise.h"
#include "ir/error.h"

namespace heed::backend {

using ir::Element;
using ir::Instruction;

namespace {

llvm::Value* raw(Lanes value) { return static_cast<llvm::Value*>(value.handle); }

int width(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

llvm::Type* vector_of(llvm::Type* element, int count) {
  return count == 1 ? element : llvm::FixedVectorType::get(element, count);
}

Element element_of(const llvm::Value* value) {
  const llvm::Type* type = value->getType()->getScalarType();
  if (type->isIntegerTy(8)) return Element::I8;
  return type->isFloatTy() ? Element::F32 : type->isIntegerTy(16) ? Element::BF16 : Element::I32;
}

// x / 2 pi less the nearest whole number, for floats that have been widened to float64.
llvm::Value* turns(llvm::IRBuilder<>& b, llvm::Value* x) {
  // These add up to 1 / 2 pi. All but the last have 29 bits, so their products with a float are
  // exact, and whole turns can be dropped from each without loss.
  constexpr std::array kPieces{0x1.45f306dp-3, 0x1.9391054p-32, 0x1.4fe13abp-61, 0x1.d1f534dp-90,
                               0x1.b81b6c52b3279p-119};
  // Adding 2^52 rounds to a whole number, and whatever is larger is whole already.
  llvm::Value* shifter = llvm::ConstantFP::get(x->getType(), 0x1p52);
  const auto fraction = [&](llvm::Value* positive) {
    llvm::Value* bounded = b.CreateSelect(b.CreateFCmpOLT(positive, shifter), positive, shifter);
    return b.CreateFSub(bounded, b.CreateFSub(b.CreateFAdd(bounded, shifter), shifter));
  };
  llvm::Value* size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  llvm::Value* sum = b.CreateFSub(x, x);  // NaN unless x is finite.
  for (const double piece : kPieces)
    sum =
        b.CreateFAdd(sum, fraction(b.CreateFMul(size, llvm::ConstantFP::get(x->getType(), piece))));
  llvm::Value* either_sign = llvm::ConstantFP::get(x->getType(), 0x1.8p52);
  sum = b.CreateFSub(sum, b.CreateFSub(b.CreateFAdd(sum, either_sign), either_sign));
  return b.CreateSelect(b.CreateFCmpOEQ(x, size), sum, b.CreateFNeg(sum));
}

}  // namespace

struct Code::State {
  explicit State(llvm::Module& module) : module(module), b(module.getContext()) {}

  llvm::BasicBlock* block(const char* name) {
    return llvm::BasicBlock::Create(b.getContext(), name, function);
  }

  llvm::Type* type(Element element, int count) {
    return vector_of(element == Element::F32 ? b.getFloatTy() : b.getIntNTy(8 * byte_size(element)),
                     count);
  }

  llvm::Value* spread(llvm::Value* value, int count) {
    return width(value) == count ? value : b.CreateVectorSplat(count, value);
  }

  llvm::Value* addresses(llvm::Value* first, llvm::Type* element, int count, std::int64_t stride) {
    llvm::SmallVector<std::uint64_t> offsets(count);
    for (int lane = 0; lane < count; ++lane) offsets[lane] = lane * stride;
    return b.CreateGEP(element, first, llvm::ConstantDataVector::get(b.getContext(), offsets));
  }

  llvm::Value* tagged(llvm::Instruction* access, Tag tag) {
    if (tag == kUntagged) return access;
    llvm::MDBuilder metadata(b.getContext());
    llvm::MDNode* array =
        metadata.createTBAAScalarTypeNode(std::to_string(tag), metadata.createTBAARoot("buffers"));
    access->setMetadata(llvm::LLVMContext::MD_tbaa,
                        metadata.createTBAAStructTagNode(array, array, 0));
    return access;
  }

  // The frame, and what it points to, do not change while a kernel runs.
  llvm::Value* load_invariant(llvm::Type* type, llvm::Value* address) {
    llvm::LoadInst* load = b.CreateLoad(type, address);
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
    return load;
  }

  llvm::Module& module;
  llvm::IRBuilder<> b;
  llvm::Function* function = nullptr;
};

Int Int::like(std::int64_t constant) const {
  if (value->getType()->isPointerTy()) return code->integer(constant);
  return {code, llvm::ConstantInt::get(value->getType(), constant, constant < 0)};
}

Int apply(IntOp op, Int a, Int b) {
  Code::State& s = *a.code->state_;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(b.value);
  if (constant != nullptr &&
      (op == IntOp::Add ? constant->isZero() : op == IntOp::Mul && constant->isOne()))
    return a;
  if (a.value->getType()->isPointerTy()) {
    require(op == IntOp::Add, "addresses can only be offset");
    return {a.code, s.b.CreateGEP(s.b.getInt8Ty(), a.value, b.value)};
  }
  const int count = std::max(width(a.value), width(b.value));
  llvm::Value* x = s.spread(a.value, count);
  llvm::Value* y = s.spread(b.value, count);
  if (op == IntOp::Less) return {a.code, s.b.CreateICmpSLT(x, y)};
  if (op == IntOp::Equal) return {a.code, s.b.CreateICmpEQ(x, y)};
  if (op == IntOp::Below) return {a.code, s.b.CreateICmpULT(x, y)};
  using I = llvm::Instruction;
  constexpr std::array kOpcodes{I::Add, I::Sub, I::Mul, I::UDiv, I::URem,
                                I::And, I::Or,  I::Xor, I::Shl,  I::LShr};
  return {a.code, s.b.CreateBinOp(kOpcodes[static_cast<std::size_t>(op)], x, y)};
}

Int min(Int a, IntOrConstant b) { return a.code->select(a < b, a, b.like(a)); }

std::optional<std::int64_t> constant_of(Int value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value.value);
  if (constant == nullptr) return {};
  return static_cast<std::int64_t>(constant->getZExtValue());
}

Lanes Variable::get() const {
  return code->lanes(
      code->state_->b.CreateLoad(llvm::cast<llvm::AllocaInst>(slot)->getAllocatedType(), slot));
}

void Variable::set(Lanes value) const { code->state_->b.CreateStore(raw(value), slot); }

Code::Code(llvm::Module& module, const Target& target, const std::string& name,
           std::string_view signature)
    : target_(target), state_(std::make_unique<State>(module)) {
  llvm::IRBuilder<>& b = state_->b;
  std::vector<llvm::Type*> parameters;
  for (const char kind : signature)
    parameters.push_back(kind == 'p' ? static_cast<llvm::Type*>(b.getPtrTy()) : b.getInt64Ty());
  auto* function = llvm::cast<llvm::Function>(
      module.getOrInsertFunction(name, llvm::FunctionType::get(b.getVoidTy(), parameters, false))
          .getCallee());
  function->setDoesNotThrow();
  function->setVisibility(llvm::GlobalValue::ProtectedVisibility);
  // Without these, LLVM splits 512-bit vectors in two on some processors.
  function->addFnAttr("prefer-vector-width", std::to_string(32 * target.lanes));
  function->addFnAttr("min-legal-vector-width", std::to_string(32 * target.lanes));
  state_->function = function;
  b.SetInsertPoint(state_->block("entry"));
  llvm::BasicBlock* start = state_->block("start");
  b.CreateBr(start);
  b.SetInsertPoint(start);
}

Code::~Code() { state_->b.CreateRetVoid(); }

llvm::IRBuilderBase& Code::builder() { return state_->b; }
llvm::BasicBlock* Code::new_block(const char* name) { return state_->block(name); }

Int Code::parameter(int position) { return {this, state_->function->getArg(position)}; }

void Code::call(const std::string& name, const std::vector<Int>& arguments) {
  std::vector<llvm::Type*> types;
  std::vector<llvm::Value*> values;
  for (const Int& argument : arguments) {
    types.push_back(argument.value->getType());
    values.push_back(argument.value);
  }
  llvm::IRBuilder<>& b = state_->b;
  b.CreateCall(state_->module.getOrInsertFunction(
                   name, llvm::FunctionType::get(b.getVoidTy(), types, false)),
               values);
}

void Code::repeat(Int begin, Int end, IntOrConstant step, const std::function<void(Int)>& body) {
  const std::optional<std::int64_t> first = constant_of(begin);
  const std::optional<std::int64_t> last = constant_of(end);
  if (first && last && *first + step.constant >= *last) return body(begin);
  llvm::IRBuilder<>& b = state_->b;
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* head = state_->block("loop");
  b.CreateBr(head);
  b.SetInsertPoint(head);
  llvm::PHINode* counter = b.CreatePHI(b.getInt64Ty(), 2);
  counter->addIncoming(begin.value, before);
  body({this, counter});
  llvm::Value* next = b.CreateNSWAdd(counter, step.like(begin).value);
  counter->addIncoming(next, b.GetInsertBlock());
  llvm::BasicBlock* after = state_->block("done");
  b.CreateCondBr(b.CreateICmpSLT(next, end.value), head, after);
  b.SetInsertPoint(after);
  ++scope_;
}

void Code::loop(Int begin, Int end, IntOrConstant step, const std::function<void(Int)>& body) {
  when(begin < end, [&] { repeat(begin, end, step, body); });
}

void Code::when(Int condition, const std::function<void()>& body) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition.value)) {
    if (known->isOne()) body();
    return;
  }
  llvm::IRBuilder<>& b = state_->b;
  llvm::BasicBlock* then = state_->block("then");
  llvm::BasicBlock* after = state_->block("done");
  b.CreateCondBr(condition.value, then, after);
  b.SetInsertPoint(then);
  body();
  b.CreateBr(after);
  after->moveAfter(b.GetInsertBlock());
  b.SetInsertPoint(after);
  ++scope_;
}

Int Code::at_entry(const std::function<Int()>& make) {
  const llvm::IRBuilderBase::InsertPointGuard guard(state_->b);
  state_->b.SetInsertPoint(state_->function->getEntryBlock().getTerminator());
  return make();
}

Variable Code::variable(Lanes initial) {
  const Int slot =
      at_entry([&] { return Int{this, state_->b.CreateAlloca(raw(initial)->getType())}; });
  const Variable variable{this, slot.value};
  variable.set(initial);
  return variable;
}

Int Code::integer(std::int64_t value) { return {this, state_->b.getInt64(value)}; }

Int Code::select(Int condition, Int yes, Int no) {
  return {this, state_->b.CreateSelect(condition.value, yes.value, no.value)};
}

Int Code::resize(Int value, int bits) {
  return {this, state_->b.CreateZExtOrTrunc(value.value,
                                            value.value->getType()->getWithNewBitWidth(bits))};
}

Int Code::load_integer(Int address, int bits) {
  return resize({this, state_->load_invariant(state_->b.getIntNTy(bits), address.value)}, 64);
}

Int Code::load_address(Int address) {
  return {this, state_->load_invariant(state_->b.getPtrTy(), address.value)};
}

void Code::store_integer(Int address, Int value) {
  state_->b.CreateStore(value.value, address.value);
}

void Code::prefetch(Int address) {
  llvm::IRBuilder<>& b = state_->b;
  // For reading, into the second-level cache, as data.
  b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                    {address.value, b.getInt32(0), b.getInt32(2), b.getInt32(1)});
}

Lanes Code::load(Int address, Element element, int count, Tag tag, std::int64_t stride) {
  State& s = *state_;
  const llvm::Align align(byte_size(element));
  if (count == 1 || stride == 1)
    return lanes(
        s.tagged(s.b.CreateAlignedLoad(s.type(element, count), address.value, align), tag));
  return lanes(s.b.CreateMaskedGather(s.type(element, count),
                                      s.addresses(address.value, s.type(element, 1), count, stride),
                                      align));
}

void Code::store(Int address, Lanes value, Tag tag, std::int64_t stride) {
  State& s = *state_;
  const Element element = element_of(raw(value));
  const llvm::Align align(byte_size(element));
  if (count(value) == 1 || stride == 1) {
    s.tagged(s.b.CreateAlignedStore(raw(value), address.value, align), tag);
  } else {
    s.b.CreateMaskedScatter(
        raw(value), s.addresses(address.value, s.type(element, 1), count(value), stride), align);
  }
}

Lanes Code::constant(double value, Element element) {
  const double rounded = ir::convert(value, element);
  if (element == Element::F32) return lanes(llvm::ConstantFP::get(state_->b.getFloatTy(), rounded));
  if (element != Element::BF16)
    return lanes(
        llvm::ConstantInt::getSigned(state_->type(element, 1), static_cast<std::int64_t>(rounded)));
  return lanes(
      state_->b.getInt16(std::bit_cast<std::uint32_t>(static_cast<float>(rounded)) >> 16U));
}

Lanes Code::constant(double value, Lanes like) {
  return spread(constant(value, element_of(raw(like))), count(like));
}

Lanes Code::apply(Instruction instruction, std::initializer_list<Lanes> operands) {
  if (instruction == Instruction::Select)
    return select(is_nonzero(operands.begin()[0]), operands.begin()[1], operands.begin()[2]);
  llvm::IRBuilder<>& b = state_->b;
  const int n = count(std::ranges::max(operands, {}, count));
  llvm::SmallVector<llvm::Value*, 3> x;
  for (const Lanes& operand : operands) x.push_back(state_->spread(raw(operand), n));
  llvm::Type* reals = state_->type(Element::F32, n);
  llvm::Type* words = state_->type(Element::I32, n);
  const auto truth = [&](llvm::Value* holds) { return lanes(b.CreateUIToFP(holds, reals)); };
  const auto widen = [&](llvm::Value* real) {
    return b.CreateFPExt(real, vector_of(b.getDoubleTy(), n));
  };
  constexpr int kFractionBits = 23;
  constexpr int kExponentBias = 127;
  switch (instruction) {
    case Instruction::Neg:
      return lanes(b.CreateFNeg(x[0]));
    case Instruction::Add:
      return lanes(b.CreateFAdd(x[0], x[1]));
    case Instruction::Sub:
      return lanes(b.CreateFSub(x[0], x[1]));
    case Instruction::Mul:
      return lanes(b.CreateFMul(x[0], x[1]));
    case Instruction::Div:
    case Instruction::Ratio:
      return lanes(b.CreateFDiv(x[0], x[1]));
    case Instruction::MulAdd:
      return lanes(target_.fma ? b.CreateIntrinsic(llvm::Intrinsic::fma, {reals}, x)
                               : b.CreateFAdd(b.CreateFMul(x[0], x[1]), x[2]));
    case Instruction::Sqrt:
      return lanes(b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x[0]));
    case Instruction::Abs:
      return lanes(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x[0]));
    case Instruction::Less:
      return truth(b.CreateFCmpOLT(x[0], x[1]));
    case Instruction::LessEqual:
      return truth(b.CreateFCmpOLE(x[0], x[1]));
    case Instruction::Equal:
      return truth(b.CreateFCmpOEQ(x[0], x[1]));
    case Instruction::PowerOfTwo: {
      // Adding 2^23 leaves the whole number in the low bits.
      llvm::Value* biased =
          b.CreateFAdd(x[0], llvm::ConstantFP::get(reals, (1 << kFractionBits) + kExponentBias));
      return lanes(
          b.CreateBitCast(b.CreateShl(b.CreateBitCast(biased, words), kFractionBits), reals));
    }
    case Instruction::Residual: {
      // The product of two floats is exact in float64.
      llvm::Value* product = b.CreateFMul(widen(x[1]), widen(x[2]));
      return lanes(b.CreateFPTrunc(b.CreateFSub(widen(x[0]), product), reals));
    }
    case Instruction::Turns:
      return lanes(b.CreateFPTrunc(turns(b, widen(x[0])), reals));
    case Instruction::Exponent: {
      const Int bits{this, b.CreateBitCast(x[0], words)};
      return lanes(b.CreateSIToFP(((bits >> kFractionBits) - kExponentBias).value, reals));
    }
    case Instruction::Select:
      break;
  }
  throw InternalError("unknown instruction");
}

Int Code::is_nonzero(Lanes value) {
  if (const auto* truth = llvm::dyn_cast<llvm::UIToFPInst>(raw(value)))
    return {this, truth->getOperand(0)};
  return {this, state_->b.CreateFCmpUNE(raw(value), raw(value.like(0)))};
}

Lanes Code::select(Int condition, Lanes yes, Lanes no) {
  const int n = std::max({width(condition.value), count(yes), count(no)});
  return lanes(state_->b.CreateSelect(state_->spread(condition.value, n), raw(spread(yes, n)),
                                      raw(spread(no, n))));
}

Lanes Code::convert(Lanes value, Element element) {
  llvm::IRBuilder<>& b = state_->b;
  const Element from = element_of(raw(value));
  const int n = count(value);
  llvm::Type* reals = state_->type(Element::F32, n);
  if (from == element) return value;
  if (from == Element::I32 || from == Element::I8)
    return convert(lanes(b.CreateSIToFP(raw(value), reals)), element);
  if (from == Element::BF16)
    return convert(lanes(b.CreateBitCast((resize({this, raw(value)}, 32) << 16).value, reals)),
                   element);

  if (byte_size(element) == 1) {
    // Adds an offset to make the value positive, where truncation rounds down. NaN fails the
    // comparison, and so gives the lowest value.
    const int lowest = element == Element::I8 ? -128 : 0;
    const Lanes raised = apply(Instruction::Add, {value, constant(0.5 - lowest)});
    const Lanes positive =
        apply(Instruction::Select,
              {apply(Instruction::Less, {constant(0), raised}), raised, constant(0)});
    const Int whole{this, b.CreateFPToSI(raw(ir::lanes::min(positive, constant(255))),
                                         state_->type(Element::I32, n))};
    return lanes(resize(whole + lowest, 8).value);
  }
  const Int is_nan{this, b.CreateFCmpUNO(raw(value), raw(value))};
  if (element == Element::I32) {
    const Lanes bounded = ir::lanes::min(ir::lanes::max(value, value.like(-ir::kLargestId)),
                                         value.like(ir::kLargestId));
    return lanes(b.CreateFPToSI(raw(select(is_nan, value.like(-1), ir::lanes::floor(bounded))),
                                state_->type(element, n)));
  }
  if (target_.native_bf16 && n % target_.lanes == 0) {
    return lanes(b.CreateBitCast(b.CreateFPTrunc(raw(value), vector_of(b.getBFloatTy(), n)),
                                 state_->type(element, n)));
  }
  // Rounds to nearest even by hand: without native bf16, LLVM would call a library for each lane.
  const Int bits{this, b.CreateBitCast(raw(value), state_->type(Element::I32, n))};
  const Int rounded = select(is_nan, bits.like(0x7FC00000), bits + 0x7FFF + (bits >> 16 & 1));
  return lanes(resize(rounded >> 16, 16).value);
}

Lanes Code::as_id(Int value) { return lanes(resize(value, 32).value); }
Int Code::from_id(Lanes value) {
  return {this, state_->b.CreateSExt(raw(value), state_->b.getInt64Ty())};
}

int Code::count(Lanes value) { return width(raw(value)); }
Lanes Code::spread(Lanes value, int count) { return lanes(state_->spread(raw(value), count)); }

Int Code::ramp(Int first, std::int64_t step, int count) {
  if (count == 1) return resize(first, 32);
  llvm::SmallVector<std::uint32_t> steps(count);
  for (int lane = 0; lane < count; ++lane) steps[lane] = lane * step;
  return resize(first, 32) +
         Int{this, llvm::ConstantDataVector::get(state_->b.getContext(), steps)};
}

Lanes Code::shuffle(Lanes a, Lanes b, const std::vector<int>& picks) {
  llvm::IRBuilder<>& builder = state_->b;
  const auto as_vector = [&](Lanes value) {
    return count(value) == 1 ? builder.CreateVectorSplat(1, raw(value)) : raw(value);
  };
  llvm::Value* first = as_vector(a);
  llvm::Value* picked = builder.CreateShuffleVector(first, as_vector(b), picks);
  return lanes(picks.size() == 1 ? builder.CreateExtractElement(picked, std::uint64_t{0}) : picked);
}

Lanes Code::fold(std::vector<Lanes> vectors, const std::function<Lanes(Lanes, Lanes)>& combine) {
  const auto pick = [&](Lanes a, Lanes b, int first, int step, int size) {
    std::vector<int> picks(size);
    for (int i = 0; i < size; ++i) picks[i] = first + i * step;
    return shuffle(a, b, picks);
  };
  const auto parts = [&](int first, int size) {
    std::vector<Lanes> cut = vectors;
    for (Lanes& vector : cut) vector = pick(vector, vector, first, 1, size);
    return cut;
  };
  int each = count(vectors[0]);  // Lanes for each result.
  if (const int whole = static_cast<int>(std::bit_floor<unsigned>(each)); whole != each) {
    const Lanes first = fold(parts(0, whole), combine);
    return combine(first, fold(parts(whole, each - whole), combine));
  }
  for (; each > (vectors.size() == 1 ? 1 : target_.lanes); each /= 2) {
    const std::vector<Lanes> low = parts(0, each / 2);
    std::ranges::transform(low, parts(each / 2, each / 2), vectors.begin(), combine);
  }
  // Adding neighbours across two vectors halves both their number and the lanes of each result.
  for (; each > 1 || vectors.size() > 1; each = std::max(each / 2, 1)) {
    const int lanes = count(vectors[0]) * (vectors.size() > 1 ? 2 : 1);
    for (std::size_t i = 0; i < vectors.size(); i += 2) {
      const Lanes a = vectors[i];
      const Lanes b = vectors[std::min(i + 1, vectors.size() - 1)];
      const Lanes even = pick(a, b, 0, each > 1 ? 2 : 1, each > 1 ? lanes / 2 : lanes);
      vectors[i / 2] = each > 1 ? combine(even, pick(a, b, 1, 2, lanes / 2)) : even;
    }
    vectors.resize((vectors.size() + 1) / 2);
  }
  return vectors[0];
}

Lanes Code::as_words(Lanes value) {
  const auto bytes = static_cast<int>(count(value) * byte_size(element_of(raw(value))));
  return lanes(state_->b.CreateBitCast(raw(value), state_->type(Element::F32, bytes / 4)));
}

Lanes Code::multiply_add(Lanes sum, Lanes a, Lanes b, Element element) {
  if (element == Element::F32) return apply(Instruction::MulAdd, {a, b, sum});
  llvm::IRBuilder<>& builder = state_->b;
  const int n = count(sum);
  if (element == Element::I8) {
    const auto integers = [&](Lanes words) {
      return Int{this, builder.CreateBitCast(raw(spread(words, n)), state_->type(Element::I32, n))};
    };
    Int total = integers(sum);
    if (target_.native_int8) {
      const auto id = n == 16 ? llvm::Intrinsic::x86_avx512_vpdpbusd_512
                              : llvm::Intrinsic::x86_avx512_vpdpbusd_256;
      total.value =
          builder.CreateIntrinsic(id, {}, {total.value, integers(a).value, integers(b).value});
    }
    for (int shift = 0; shift < 32 && !target_.native_int8; shift += 8) {
      total = total + (integers(a) >> shift & 255) * (((integers(b) >> shift & 255) ^ 128) - 128);
    }
    return lanes(builder.CreateBitCast(total.value, raw(sum)->getType()));
  }
  if (target_.native_bf16) {
    const auto pairs = [&](Lanes words) {
      return builder.CreateBitCast(raw(spread(words, n)), vector_of(builder.getBFloatTy(), 2 * n));
    };
    return lanes(builder.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512, {},
                                         {raw(sum), pairs(b), pairs(a)}));
  }
  for (const bool high : {true, false}) {
    const auto half = [&](Lanes words) {
      const Int bits{this,
                     builder.CreateBitCast(raw(spread(words, n)), state_->type(Element::I32, n))};
      return lanes(builder.CreateBitCast((high ? bits & 0xFFFF0000U : bits << 16).value,
                                         raw(sum)->getType()));
    };
    sum = apply(Instruction::MulAdd, {half(a), half(b), sum});
  }
  return sum;
}

}  // namespace heed::backend

// Writes object files with LLVM, and runs the system's linker on them.
#include "backend/library.h"

#include <fmt/core.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>
#include <llvm/Target/TargetMachine.h>

#include <array>
#include <system_error>
#include <utility>

#include "backend/machine.h"
#include "backend/module.h"
#include "backend/tile.h"
#include "ir/error.h"

namespace heed::backend {
namespace {

void define(llvm::Module& module, const std::string& symbol, llvm::Constant* value,
            std::int64_t alignment) {
  auto* global =
      llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(symbol, value->getType()));
  global->setInitializer(value);
  global->setConstant(true);
  global->setAlignment(llvm::Align(alignment));
}

std::string write(const std::string& path, const std::string& bytes) {
  std::error_code error;
  llvm::raw_fd_ostream out(path, error);
  if (!error) {
    out << bytes;
    out.close();
    error = out.error();
    out.clear_error();
  }
  if (error) throw std::system_error(error, "cannot write " + path);
  return path;
}

}  // namespace

Object compile_ahead(const ir::Plan& plan, const Target& target, const std::string& prefix) {
  Object object{
      .bytes = generate(plan, target, Form::Object, {distinct_kernels(plan), true, prefix}),
      .work_bytes = work_bytes(target)};
  for (const ir::Kernel& kernel : plan.kernels)
    object.kernels.push_back(prefix + plan.kernels[kernel.code].name);
  return object;
}

std::string data_object(const Blob& blob, const Table& table) {
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(find_target(""));
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = make_module(context, *machine);
  define(*module, blob.symbol, llvm::ConstantDataArray::getString(context, blob.bytes, false),
         blob.alignment);
  std::vector<llvm::Constant*> functions;
  functions.reserve(table.functions.size());
  for (const std::string& name : table.functions) {
    functions.push_back(llvm::cast<llvm::Constant>(
        module->getOrInsertFunction(name, llvm::Type::getVoidTy(context)).getCallee()));
  }
  auto* type = llvm::ArrayType::get(llvm::PointerType::getUnqual(context), functions.size());
  define(*module, table.symbol, llvm::ConstantArray::get(type, functions), alignof(void*));
  return emit(*module, *machine, Form::Object);
}

std::string find_linker() {
  llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName("ld");
  if (!found) throw UserError("making a library needs the linker, `ld`; install binutils");
  return std::move(*found);
}

void link_library(const std::string& linker, const Library& library, const std::string& path) {
  std::vector<std::string> words{linker,
                                 "-shared",
                                 "-o",
                                 path,
                                 "-soname",
                                 llvm::sys::path::filename(path).str(),
                                 "--enable-new-dtags",
                                 "-rpath",
                                 library.run_path,
                                 "--eh-frame-hdr",
                                 "--build-id",
                                 "-znoexecstack",
                                 "-zrelro",
                                 "-znow"};
  if (library.complete) words.emplace_back("--no-undefined");
  std::string shown;
  for (const auto& [name, definition] : library.exports) {
    words.push_back(fmt::format("--defsym={}={}", name, definition));
    shown += name + "; ";
  }
  words.push_back("--version-script=" +
                  write(path + ".map", "{ global: " + shown + "local: *; };\n"));
  for (const std::string& object : library.objects)
    words.push_back(write(fmt::format("{}.{}.o", path, words.size()), object));
  words.insert(words.end(), library.needed.begin(), library.needed.end());

  const std::string log = path + ".log";
  const std::array<std::optional<llvm::StringRef>, 3> streams{"", log, log};
  std::string problem;
  if (llvm::sys::ExecuteAndWait(linker, std::vector<llvm::StringRef>(words.begin(), words.end()),
                                {}, streams, 0, 0, &problem) == 0)
    return;
  if (const auto said = llvm::MemoryBuffer::getFile(log)) problem += (*said)->getBuffer();
  throw std::runtime_error(fmt::format("{} could not link the library: {}", linker, problem));
}

}  // namespace heed::backend

// An outside program that has LLVM compile a function for this processor, and then calls it.
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/ExecutionEngine/MCJIT.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>

#include <cstdlib>

const char* const kFunction = "define i32 @triple(i32 %x) { %y = mul i32 %x, 3  ret i32 %y }";

int main(int, char** words) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  auto module = llvm::parseAssemblyString(kFunction, diagnostic, context);
  if (!module) {
    diagnostic.print("jit", llvm::errs());
    return 1;
  }
  std::string error;
  std::unique_ptr<llvm::ExecutionEngine> engine(
      llvm::EngineBuilder(std::move(module)).setErrorStr(&error).create());
  if (!engine) {
    llvm::errs() << error << "\n";
    return 1;
  }
  auto triple = reinterpret_cast<int (*)(int)>(engine->getFunctionAddress("triple"));
  llvm::outs() << engine->getTargetMachine()->getTargetTriple().getArchName() << " "
               << triple(std::atoi(words[1])) << "\n";
}

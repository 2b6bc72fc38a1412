# Links LLVM as TVM's FindLLVM.cmake does: by what llvm-config prints.
cmake_minimum_required(VERSION 3.24)
project(smoke CXX)
find_program(LLVM_CONFIG llvm-config REQUIRED)

function(ask variable)
  execute_process(COMMAND "${LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "/" answer "${answer}")
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

ask(prefix --prefix)
ask(headers --includedir)
ask(libraries --link-static --libnames mcjit x86 asmparser)
ask(system_libraries --link-static --system-libs)
separate_arguments(libraries)
separate_arguments(system_libraries)
list(TRANSFORM libraries PREPEND "${prefix}/lib/")

add_executable(jit jit.cpp)
target_compile_features(jit PRIVATE cxx_std_17)
target_include_directories(jit PRIVATE "${headers}")
target_link_libraries(jit PRIVATE ${libraries} ${system_libraries})

# LLVM's OpenMP runtime as an archive, so that a static MinGW program needs no DLL. Its own build
# script makes only a DLL for Windows.
function(torch_add_static_openmp)
  set(runtime "${PROJECT_SOURCE_DIR}/third_party/openmp/runtime")
  set(made "${PROJECT_BINARY_DIR}/third_party/openmp")

  foreach(name INTRIN_H IMMINTRIN_H X86INTRIN_H XMMINTRIN_H PSAPI ATTRIBUTE_RTM ATTRIBUTE_WAITPKG
               RTM_INTRINSICS WAITPKG_INTRINSICS _ALIGNED_MALLOC __BUILTIN_READCYCLECOUNTER)
    set(LIBOMP_HAVE_${name} TRUE)
  endforeach()
  set(LIBOMP_VERSION_MAJOR 5)
  set(LIBOMP_VERSION_MINOR 0)
  set(LIBOMP_VERSION_BUILD 20140926)
  configure_file("${runtime}/src/kmp_config.h.cmake" "${made}/kmp_config.h" @ONLY)
  configure_file("${runtime}/src/include/omp.h.var" "${made}/omp.h" @ONLY)

  cmake_path(REPLACE_FILENAME CMAKE_C_COMPILER llvm-ml OUTPUT_VARIABLE assembler)
  set(generated "${made}/kmp_i18n_id.inc" "${made}/kmp_i18n_default.inc" "${made}/invoke.obj")
  add_custom_command(
    OUTPUT ${generated} WORKING_DIRECTORY "${made}" VERBATIM
    COMMAND "${Python_EXECUTABLE}" -B "${runtime}/tools/message-converter.py" --enum=kmp_i18n_id.inc
            --default=kmp_i18n_default.inc --target-system-override=Windows "${runtime}/src/i18n/en_US.txt"
    COMMAND "${assembler}" -m64 -c -D_M_AMD64 -DOMPT_SUPPORT=0 -Fo invoke.obj
            -Ta "${runtime}/src/z_Windows_NT-586_asm.asm")

  file(GLOB sources "${runtime}/src/kmp_*.cpp" "${runtime}/src/z_Windows_*.cpp")
  list(FILTER sources EXCLUDE REGEX "/kmp_(debugger|ftn_stdcall|gsupport|import|stats.*|stub)\\.cpp$")
  add_library(omp STATIC ${sources} ${generated})
  set_target_properties(omp PROPERTIES INCLUDE_DIRECTORIES "${made};${runtime}/src"
                                       COMPILE_OPTIONS "-w;-fno-exceptions;-fno-rtti" COMPILE_DEFINITIONS "")
  target_link_libraries(omp INTERFACE psapi)
endfunction()

torch_add_static_openmp()

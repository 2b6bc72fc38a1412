# What setup.py adds to CMake's install tree: the extension modules and the Python files.
set(site "${SKBUILD_PLATLIB_DIR}")

python_add_library(_C MODULE torch/csrc/stub.c)
set_property(TARGET _C PROPERTY SUFFIX .${SKBUILD_SOABI}.pyd)
target_link_libraries(_C PRIVATE torch_python)
install(TARGETS _C LIBRARY DESTINATION .)
install(FILES $<TARGET_FILE:functorch> DESTINATION "${site}/functorch" RENAME _C.${SKBUILD_SOABI}.pyd)

install(DIRECTORY torch torchgen functorch DESTINATION "${site}" FILES_MATCHING
        REGEX "\\.(py|pyi|typed)$"
        REGEX "/(_inductor|_export|utils)/.*\\.(h|cpp|yaml|thrift|html|js|mjs)$"
        REGEX "/src/(torch/(csrc|lib)|functorch/(benchmarks|csrc|docs|examples|notebooks|op_analysis))$" EXCLUDE)

# torchgen and torch.compile read these at run time.
set(packaged "${site}/torchgen/packaged")
install(FILES aten/src/ATen/native/native_functions.yaml aten/src/ATen/native/tags.yaml
        DESTINATION "${packaged}/ATen/native")
install(DIRECTORY aten/src/ATen/templates DESTINATION "${packaged}/ATen")
install(DIRECTORY tools/autograd DESTINATION "${packaged}" PATTERN __pycache__ EXCLUDE)

# What Inductor needs of this toolchain to build kernels on a user's machine; see patch 0105.
if(MINGW)
  list(GET CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES 0 headers)
  install(DIRECTORY "${headers}" DESTINATION _inductor/mingw
          REGEX "/(experimental|parallel|pb_ds)$" EXCLUDE)
  set(runtime dllcrt2.o libkernel32.a libmingw32.a libmingwex.a libucrt.a)
  list(TRANSFORM runtime PREPEND "${CMAKE_SYSROOT}/lib/")
  cmake_path(GET OpenMP_libomp_LIBRARY PARENT_PATH openmp)
  install(FILES ${runtime} "${headers}/../../libgcc.a" "${openmp}/../include/omp.h"
          DESTINATION _inductor/mingw)
endif()

# Settles what torch/lib holds.

# Inductor links its kernels against the OpenMP that torch has loaded.
if(NOT MINGW)
  install(FILES "${INTEL_MKL_DIR}/lib/libiomp5md.lib" DESTINATION lib)
endif()

install(CODE [[
  set(unused
      # Archives that torch_cpu.dll has inside it. Inductor links sleef.lib, which stays.
      dnnl.lib libdnnl.a libproto*.lib pytorch_qnnpack.lib cmake pkgconfig
      # The CUDA toolkit's DLLs, and one of System32, which are neither pinned nor ours to ship.
      cu*64_*.dll nv*.dll zlibwapi.dll)
  list(TRANSFORM unused PREPEND "${CMAKE_INSTALL_PREFIX}/lib/")
  file(GLOB unused ${unused})
  file(REMOVE_RECURSE ${unused} "${CMAKE_INSTALL_PREFIX}/share/doc")
]])

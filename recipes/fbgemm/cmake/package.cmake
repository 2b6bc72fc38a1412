# Installs FBGEMM with its asmjit and cpuinfo, and our CMake package. Upstream's has another name,
# and leaves those two out.

# Where upstream has no sources for a target, it makes an empty file with a random name.
function(fbgemm_settle_placeholders)
  get_target_property(sources fbgemm_generic SOURCES)
  if(sources MATCHES "gen_placeholder_")
    message(FATAL_ERROR "FBGEMM has no sources: ${Python_EXECUTABLE} failed to read defs.bzl.")
  endif()
  file(CONFIGURE OUTPUT placeholder.cc CONTENT "")
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    if(sources MATCHES "gen_placeholder_")
      list(TRANSFORM sources REPLACE ".*gen_placeholder_.*" "${CMAKE_BINARY_DIR}/placeholder.cc")
      set_property(TARGET ${target} PROPERTY SOURCES "${sources}")
    endif()
  endforeach()
endfunction()

# The headers assume a DLL. For an archive, say otherwise in the header that decides it.
function(fbgemm_mark_static target header macro)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "STATIC_LIBRARY")
    install(CODE "
      set(header \"${CMAKE_INSTALL_PREFIX}/include/${header}\")
      file(READ \"\${header}\" text)
      file(WRITE \"\${header}\" \"#ifndef ${macro}\n#define ${macro}\n#endif\n\${text}\")")
  endif()
endfunction()

function(fbgemm_install_package)
  install(CODE "file(REMOVE_RECURSE \"${CMAKE_INSTALL_PREFIX}\")") # what upstream has installed
  foreach(target fbgemm asmjit cpuinfo) # the two are one file for an archive
    install(FILES "$<TARGET_FILE:${target}>" "$<TARGET_LINKER_FILE:${target}>" DESTINATION lib)
  endforeach()
  file(GLOB_RECURSE asmjit_header "${CMAKE_SOURCE_DIR}/external/asmjit/asmjit.h")
  cmake_path(GET asmjit_header PARENT_PATH asmjit_folder)
  install(DIRECTORY "${CMAKE_SOURCE_DIR}/include/fbgemm" "${asmjit_folder}"
          DESTINATION include FILES_MATCHING PATTERN "*.h")
  install(FILES "${CMAKE_SOURCE_DIR}/external/cpuinfo/include/cpuinfo.h" DESTINATION include)
  fbgemm_mark_static(fbgemm fbgemm/FbgemmBuild.h FBGEMM_STATIC)
  fbgemm_mark_static(asmjit asmjit/core/api-config.h ASMJIT_STATIC)

  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fbgemmConfig.cmake.in" template)
  string(CONFIGURE "${template}" config @ONLY)
  file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/package/fbgemmConfig.cmake" CONTENT "${config}")
  install(FILES "${CMAKE_BINARY_DIR}/package/fbgemmConfig.cmake" DESTINATION share/cmake/fbgemm)
endfunction()

fbgemm_settle_placeholders()
fbgemm_install_package()

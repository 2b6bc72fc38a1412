# Installs our TorchConfig.cmake. For a static build, upstream's lists archives by hand, and that
# list is wrong; ours is read off the targets, so it has whatever this build really links.

# Has the target's archive made in parts, and installs those.
function(torch_split target)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/split_archive.py")
  set_property(TARGET ${target} PROPERTY RULE_LAUNCH_LINK "\"${Python_EXECUTABLE}\" \"${script}\"")
  install(DIRECTORY "$<TARGET_FILE_DIR:${target}>/" DESTINATION lib
          FILES_MATCHING PATTERN "${target}.*.lib")
endfunction()

# Sorts all that `item` links into the global properties torch_whole, torch_archives and
# torch_others, each before what it uses, and installs the archives.
function(torch_collect item)
  if(TARGET omp AND item STREQUAL OpenMP_libomp_LIBRARY) # the archive, in place of the DLL
    set(item omp)
  endif()
  get_property(seen GLOBAL PROPERTY torch_seen)
  if(item IN_LIST seen)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY torch_seen "${item}")

  set(inner "")
  set(file "")
  if(item MATCHES "^\\$<(LINK_ONLY|BUILD_INTERFACE|BUILD_LOCAL_INTERFACE):(.+)>$")
    set(inner "${CMAKE_MATCH_2}")
  elseif(item MATCHES "\\$<TARGET_(FILE|PROPERTY):([^,>]+)") # inside a whole-archive flag
    set(inner "${CMAKE_MATCH_2}")
  elseif(TARGET "${item}")
    get_target_property(aliased "${item}" ALIASED_TARGET)
    get_target_property(type "${item}" TYPE)
    get_target_property(is_imported "${item}" IMPORTED)
    get_property(inner TARGET "${item}" PROPERTY INTERFACE_LINK_LIBRARIES)
    if(aliased)
      set(inner "${aliased}")
    elseif(is_imported AND NOT type STREQUAL "INTERFACE_LIBRARY")
      get_target_property(location "${item}" LOCATION)
      list(PREPEND inner "${location}")
    elseif(type STREQUAL "STATIC_LIBRARY")
      set(file "$<TARGET_FILE:${item}>")
    endif()
  elseif(IS_ABSOLUTE "${item}" AND item MATCHES "\\.(a|lib)$")
    set(file "${item}")
  elseif(item MATCHES "^(-l)?[A-Za-z0-9_.]+$")
    set_property(GLOBAL APPEND PROPERTY torch_others "${item}")
  endif()

  foreach(one IN LISTS inner)
    torch_collect("${one}")
  endforeach()
  if(file)
    install(FILES "${file}" DESTINATION lib)
    # Operators, devices and allocators only register themselves, so a linker would drop them.
    set(kind torch_archives)
    if(item MATCHES "^(torch|torch_cpu|c10)$")
      set(kind torch_whole)
    endif()
    if(MSVC AND item STREQUAL "torch_cpu")
      torch_split(${item})
    endif()
    get_property(used GLOBAL PROPERTY ${kind})
    set_property(GLOBAL PROPERTY ${kind} "$<PATH:GET_FILENAME,${file}>" ${used})
  endif()
endfunction()

function(torch_install_package)
  set(folder share/cmake/Torch)
  set(made "${PROJECT_BINARY_DIR}/package")
  if(BUILD_SHARED_LIBS)
    install(FILES "${PROJECT_BINARY_DIR}/TorchConfig.cmake" DESTINATION ${folder}
            RENAME TorchUpstream.cmake)
  else()
    torch_collect(torch)
    set(lists "")
    foreach(kind whole archives others)
      get_property(items GLOBAL PROPERTY torch_${kind})
      string(APPEND lists "set(_torch_${kind} \"${items}\")\n")
    endforeach()
    file(GENERATE OUTPUT "${made}/TorchArchives.cmake" CONTENT "${lists}")
    install(FILES "${made}/TorchArchives.cmake" DESTINATION ${folder})
  endif()
  get_target_property(standard torch_cpu CXX_STANDARD)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/TorchConfig.cmake.in" "${made}/TorchConfig.cmake" @ONLY)
  # install(FILES) would keep upstream's file if the two had the same time.
  install(CODE "file(COPY_FILE \"${made}/TorchConfig.cmake\"
                               \"\${CMAKE_INSTALL_PREFIX}/${folder}/TorchConfig.cmake\")")
endfunction()

# A program's own parallel loops use Intel's OpenMP too. And the wheel stage adds only DLLs that a
# binary in the wheel imports, which an archive does not.
function(torch_install_runtime)
  install(FILES "${INTEL_MKL_DIR}/bin/libiomp5md.dll" "${INTEL_MKL_DIR}/lib/libiomp5md.lib"
          DESTINATION lib)
  if(NOT BUILD_SHARED_LIBS)
    file(TO_CMAKE_PATH "$ENV{VCToolsRedistDir}/x64/Microsoft.VC*.CRT" folder)
    file(GLOB runtime "${folder}/msvcp*.dll" "${folder}/vcruntime*.dll")
    install(FILES ${runtime} DESTINATION lib)
  endif()
endfunction()

# A MinGW program's own parallel loops use LLVM's OpenMP too. GCC must not see this omp.h.
function(torch_install_llvm_openmp)
  cmake_path(GET OpenMP_libomp_LIBRARY PARENT_PATH folder)
  install(FILES "${folder}/../include/omp.h" DESTINATION include/llvm-openmp)
  if(BUILD_SHARED_LIBS)
    install(FILES "${OpenMP_libomp_LIBRARY}" DESTINATION lib)
  endif()
endfunction()

# Third parties install archives, tools and CMake packages that no user of torch needs.
function(torch_remove_unused)
  get_property(whole GLOBAL PROPERTY torch_whole)
  get_property(archives GLOBAL PROPERTY torch_archives)
  install(CODE "set(linked \"${whole};${archives}\")")
  install(CODE [[
    set(lib "${CMAKE_INSTALL_PREFIX}/lib")
    file(GLOB libraries RELATIVE "${lib}" "${lib}/*.lib" "${lib}/libdnnl.a")
    list(REMOVE_ITEM libraries ${linked} libomp.lib)
    list(FILTER libraries EXCLUDE REGEX "^torch_cpu\\.")
    foreach(library IN LISTS libraries)
      cmake_path(REPLACE_EXTENSION library LAST_ONLY .dll OUTPUT_VARIABLE dll)
      if(NOT EXISTS "${lib}/${dll}")
        file(REMOVE "${lib}/${library}")
      endif()
    endforeach()
    file(GLOB versioned "${lib}/mimalloc-[0-9]*")
    file(REMOVE_RECURSE ${versioned} "${lib}/cmake" "${lib}/pkgconfig" "${CMAKE_INSTALL_PREFIX}/share/doc")
  ]])
endfunction()

if(MSVC AND NOT BUILD_SHARED_LIBS AND TARGET fbgemm) # or torch would look for it in a DLL
  target_compile_definitions(fbgemm INTERFACE FBGEMM_STATIC)
endif()
if(MINGW AND USE_OPENMP AND NOT BUILD_SHARED_LIBS)
  include("${CMAKE_CURRENT_LIST_DIR}/openmp.cmake")
endif()
torch_install_package()
if(MSVC)
  torch_install_runtime()
elseif(USE_OPENMP)
  torch_install_llvm_openmp()
endif()
torch_remove_unused()

# Unoptimised, TableGen takes minutes for each of the large targets' tables. So --quick leaves the
# generators and their two libraries optimised. clang-cl puts a /clang: flag after all others.
function(optimise_generators folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(target MATCHES "^(obj\\.)?(LLVMSupport$|LLVMTableGen|llvm-(min-)?tblgen$)"
       AND type MATCHES "^(STATIC_LIBRARY|OBJECT_LIBRARY|EXECUTABLE)$")
      target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:/clang:-O1>")
    endif()
  endforeach()
  get_directory_property(inner_folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner IN LISTS inner_folders)
    optimise_generators("${inner}")
  endforeach()
endfunction()

optimise_generators("${CMAKE_SOURCE_DIR}")

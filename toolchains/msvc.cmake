# CMake has clang-cl and icx-cl list their headers in a file, by flags that ccache does not know.
# After a hit Ninja would then know no headers, and a changed one would rebuild nothing. ccache does
# keep what /showIncludes prints. CMake reads this file again after its own platform files.
foreach(_language C CXX)
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_${_language} "${CMAKE_CURRENT_LIST_FILE}")
  if(CMAKE_DEPFILE_FLAGS_${_language} MATCHES "-clang:-MD|-QMD")
    set(CMAKE_DEPFILE_FLAGS_${_language} /showIncludes)
    set(CMAKE_${_language}_DEPFILE_FORMAT msvc)
  endif()
endforeach()

# CMAKE_USER_MAKE_RULES_OVERRIDE: read after CMake's own platform files, once for each language.

if(MINGW)
  # Name files as MSVC does: x.dll and x.lib, not libx.dll and libx.dll.a.
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_SUFFIX ".lib")
endif()

# Our flags go into the rule itself, after a project's own. So they win, CMake's defaults survive,
# and no record that a project keeps of CMAKE_CXX_FLAGS holds a path of this machine.
foreach(_language C CXX ASM)
  set(_rule CMAKE_${_language}_COMPILE_OBJECT)
  if(NOT ${_rule} AND NOT MSVC)
    set(${_rule} "<CMAKE_${_language}_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -o <OBJECT> -c <SOURCE>")
  endif()
  string(FIND "${${_rule}}" "<FLAGS> ${WINWHEELS_LAST_FLAGS} " _done)
  if(${_rule} AND _done EQUAL -1)
    string(REPLACE "<FLAGS>" "<FLAGS> ${WINWHEELS_LAST_FLAGS}" ${_rule} "${${_rule}}")
  endif()
endforeach()

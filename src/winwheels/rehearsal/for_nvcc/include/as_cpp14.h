// For CMake, which takes the higher of this and _MSVC_LANG for the default dialect.
#undef __cplusplus
#define __cplusplus 201402L

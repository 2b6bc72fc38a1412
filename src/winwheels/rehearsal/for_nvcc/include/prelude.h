// Comes first in every file that nvcc has preprocessed. The compiler passes for cl from here on.
#undef __clang__
#undef __clang_major__
#undef __clang_minor__
#undef __clang_patchlevel__
#undef __llvm__
#undef __SSE__
#undef __SSE2__
#undef __SIZEOF_INT128__
#undef __has_builtin
#undef __has_attribute
#undef __has_feature
#undef __has_extension
#undef __has_warning
#undef __is_identifier
#define __has_feature(x) 0  // clang's own C headers ask
#define __has_extension(x) 0
#define __stand_in_no(x) 0
#define __stand_in_yes(x) 1
#define __stand_in_has(x) __stand_in_has##x
#define __stand_in_has__is_trivially_destructible 1
#define __stand_in_has__is_destructible 1
#define __stand_in_has__make_integer_seq 1
#define __stand_in_has__remove_reference_t 1
#define __attribute__(...)
#define __extension__
#define __unaligned
#define __restrict__ __restrict
#define __typeof__ decltype
#define __typeof decltype
#define __decltype decltype
#define __alignof__ __alignof
#define __hidden__MSC_VER _MSC_VER
#define __hidden__MSC_FULL_VER _MSC_FULL_VER
#define __hidden___forceinline __forceinline
#define __test_for_primary_template __test_for_primary_std_template  // a slip in CCCL 3.0
#define _STAND_IN_ORDERED  // leaves out the inline functions that headers.toml adds to winnt.h
#define __CRT__NO_INLINE
#define _CRTIMP
#define _ACRTIMP
#define _LIBCPP_HAS_NO_PRAGMA_SYSTEM_HEADER

#include <builtins.h>
#include <stdarg.h>

#include <_mingw.h>
// These follow a declarator, where no __declspec may stand.
#define __MINGW_ATTRIB_NORETURN
#define __MINGW_ATTRIB_DEPRECATED
#define __MINGW_ATTRIB_DEPRECATED_MSG(x)
#define __MINGW_ATTRIB_MALLOC
#define __MINGW_NOTHROW
#define __MINGW_ASM_CALL(name)
#define __MINGW_ASM_CRT_CALL(name)
#define __mingw_bos_ovr inline
#define __mingw_ovr inline
#define __mingw_static_ovr static inline
extern "C" float __cdecl _hypotf(float, float);
extern "C" void *aligned_alloc(size_t, size_t);  // <cstdlib> names it, with an attribute of clang

// NVIDIA's headers are to declare the C library as they do for Microsoft's C++ library.
#include <__config>
#include <limits.h>
#include <float.h>
#include <plain_limits.h>
#include <typeinfo>
class type_info {};  // the type of typeid, in Microsoft's dialect
#define typeid(...) (*reinterpret_cast<const ::std::type_info *>(&typeid(__VA_ARGS__)))
#pragma push_macro("_LIBCPP_VERSION")
#undef _LIBCPP_VERSION
// Programs declare _wassert again as an import. This ends NVIDIA's declaration, and begins one that is.
#define _wassert __stand_in_unused(); \
  extern __host__ __device__ __cudart_builtin__ __declspec(dllimport) void __cdecl _wassert
#include <cuda_runtime.h>
#undef _wassert
#pragma pop_macro("_LIBCPP_VERSION")
// NVIDIA declares its overloads for device code after <cmath> has taken these names.
namespace std {
using ::isfinite;
using ::isinf;
using ::isnan;
}

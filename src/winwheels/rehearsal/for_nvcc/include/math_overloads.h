// The overloads of <math.h>, declared as Microsoft declares them.
#include <abs_overloads.h>
#include <type_traits>

namespace std {
template <class T, class U> using _Common_float_type_t = __promote_t<T, U>;  // for NVIDIA's pow
}

// For a compiler that it does not know, mingw-w64 has variables in their place.
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VALL ((long double)HUGE_VAL)
#define INFINITY HUGE_VALF
#define NAN __builtin_nanf("0")

// Or cudadevrt.lib would supply these.
extern "C" {
inline float hypotf(float x, float y) { return _hypotf(x, y); }
inline float frexpf(float x, int *y) { return float(frexp(double(x), y)); }
inline float ldexpf(float x, int y) { return float(ldexp(double(x), y)); }
}

#define __WHOLE template <class T, ::std::enable_if_t<::std::is_integral<T>::value, int> = 0>
// NVIDIA declares pow again with exactly this condition, which makes it a device function.
#define __MIXED template <class T, class U, ::std::enable_if_t<::std::is_arithmetic_v<T> && ::std::is_arithmetic_v<U>, int> = 0>
#define __COMMON ::std::_Common_float_type_t<T, U>

#define __GIVING(Float, Long, name)                                       \
  inline Float name(float x) noexcept { return name##f(x); }              \
  inline Long name(long double x) noexcept { return name##l(x); }         \
  __WHOLE auto name(T x) noexcept { return name(double(x)); }
#define __OF_ONE(name) __GIVING(float, long double, name)
#define __WITH(Float, Long, name)                                         \
  inline float name(float x, Float y) noexcept { return name##f(x, y); }  \
  inline long double name(long double x, Long y) noexcept { return name##l(x, y); }
#define __OF_TWO(name)                                                    \
  __WITH(float, long double, name)                                        \
  __MIXED __COMMON name(T x, U y) noexcept { return name(__COMMON(x), __COMMON(y)); }
#define __WITH_OTHER(Other, name)                                         \
  __WITH(Other, Other, name)                                              \
  __WHOLE double name(T x, Other y) noexcept { return name(double(x), y); }
#define __OF_THREE(Float, Long, name)                                                 \
  inline float name(float x, float y, Float z) noexcept { return name##f(x, y, z); }  \
  inline long double name(long double x, long double y, Long z) noexcept { return name##l(x, y, z); }

__OF_ONE(acos) __OF_ONE(acosh) __OF_ONE(asin) __OF_ONE(asinh) __OF_ONE(atan) __OF_ONE(atanh)
__OF_ONE(cos) __OF_ONE(cosh) __OF_ONE(sin) __OF_ONE(sinh) __OF_ONE(tan) __OF_ONE(tanh)
__OF_ONE(exp) __OF_ONE(exp2) __OF_ONE(expm1) __OF_ONE(log) __OF_ONE(log10) __OF_ONE(log1p)
__OF_ONE(log2) __OF_ONE(logb) __OF_ONE(cbrt) __OF_ONE(sqrt) __OF_ONE(fabs) __OF_ONE(erf)
__OF_ONE(erfc) __OF_ONE(lgamma) __OF_ONE(tgamma) __OF_ONE(ceil) __OF_ONE(floor)
__OF_ONE(nearbyint) __OF_ONE(rint) __OF_ONE(round) __OF_ONE(trunc)
__GIVING(int, int, ilogb) __GIVING(long, long, lrint) __GIVING(long, long, lround)
__GIVING(long long, long long, llrint) __GIVING(long long, long long, llround)
__OF_TWO(atan2) __OF_TWO(copysign) __OF_TWO(fdim) __OF_TWO(fmax) __OF_TWO(fmin) __OF_TWO(fmod)
__OF_TWO(hypot) __OF_TWO(nextafter) __OF_TWO(pow) __OF_TWO(remainder)
__WITH_OTHER(int *, frexp) __WITH_OTHER(int, ldexp) __WITH_OTHER(int, scalbn)
__WITH_OTHER(long, scalbln) __WITH_OTHER(long double, nexttoward)
__WITH(float *, long double *, modf)
__OF_THREE(float, long double, fma) __OF_THREE(int *, int *, remquo)

#undef __WHOLE
#undef __MIXED
#undef __COMMON
#undef __GIVING
#undef __OF_ONE
#undef __WITH
#undef __OF_TWO
#undef __WITH_OTHER
#undef __OF_THREE

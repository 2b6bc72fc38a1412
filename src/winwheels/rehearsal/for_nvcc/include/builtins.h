// What libc++ takes from clang, in plain C++.
namespace __stand_in {
template <bool B> struct flag { static constexpr bool value = B; };
template <class T> struct is { using type = T; };
template <class T> T &&some() noexcept;
template <class T> void take(T) noexcept;

template <class T, class U> struct same : flag<false> {};
template <class T> struct same<T, T> : flag<true> {};
template <class T> struct bare : is<T> {};
template <class T> struct bare<const T> : is<T> {};
template <class T> struct bare<volatile T> : is<T> {};
template <class T> struct bare<const volatile T> : is<T> {};
template <class T> struct referent : is<T> {};
template <class T> struct referent<T &> : is<T> {};
template <class T> struct referent<T &&> : is<T> {};
template <class T> struct pointer : flag<false> {};
template <class T> struct pointer<T *> : flag<true> {};
template <class T> struct constant : flag<false> {};
template <class T> struct constant<const T> : flag<true> {};
template <class T> struct changing : flag<false> {};
template <class T> struct changing<volatile T> : flag<true> {};
template <class T> struct array { static constexpr int kind = 0; };
template <class T> struct array<T[]> { static constexpr int kind = 1; };
template <class T, size_t N> struct array<T[N]> { static constexpr int kind = 2; };
template <class T> struct reference : flag<!same<T, typename referent<T>::type>::value> {};
template <class T> struct function : flag<!constant<const T>::value && !reference<T>::value> {};
template <class T> struct member { static constexpr int kind = 0; };
template <class T, class C> struct member<T C::*> { static constexpr int kind = 1 + function<T>::value; };
template <class T> struct nothing : same<typename bare<T>::type, void> {};
template <class T> struct object : flag<constant<const T>::value && !nothing<T>::value> {};
template <class T, class U, bool = __is_convertible_to(T, U) && !nothing<U>::value>
struct safely : flag<__is_convertible_to(T, U)> {};
template <class T, class U> struct safely<T, U, true> : flag<noexcept(take<U>(some<T>()))> {};
template <class T, bool = __is_enum(T)> struct scoped : flag<false> {};
template <class T> struct scoped<T, true> : flag<!__is_convertible_to(T, __underlying_type(T))> {};

template <size_t I, class T, class... Rest> struct nth : nth<I - 1, Rest...> {};
template <class T, class... Rest> struct nth<0, T, Rest...> : is<T> {};
template <size_t I, class... T> using nth_t = typename nth<I, T...>::type;

template <size_t I> struct index { static constexpr size_t value = I; };
template <class F, template <class T, T...> class List, size_t... I>
constexpr decltype(auto) spread(F &&f, List<size_t, I...>) { return f(index<I>()...); }

template <class T> constexpr int ones(T x) { return x ? int(x & 1) + ones(T(x >> 1)) : 0; }
template <class T> constexpr int width(T x) { return x ? 1 + width(T(x >> 1)) : 0; }
template <class T> constexpr int leading(T x, int = 0) { return 8 * sizeof x - width(x); }
template <class T> constexpr int trailing(T x, int = 0) { return ones(T(~x & (x - 1))); }
template <class T> constexpr T swapped(T x, int n = sizeof(T) - 1) {
  return n ? T(T(x & 255) << 8 * n | swapped(T(x >> 8), n - 1)) : x;
}
// These two are right for unsigned numbers, which is how libc++'s containers use them.
template <class A, class B, class T> constexpr bool add(A a, B b, T *to) { return (*to = T(a + b)) < a; }
template <class A, class B, class T> constexpr bool multiply(A a, B b, T *to) {
  return *to = T(a * b), a && *to / a != b;
}
constexpr bool nan(double x) { return x != x; }
constexpr bool infinite(double x) { return x == __builtin_huge_val() || x == -__builtin_huge_val(); }
constexpr bool finite(double x) { return !nan(x) && !infinite(x); }
constexpr bool negative(double x) { return __builtin_bit_cast(long long, x) < 0; }
template <class T> constexpr bool normal(T x) {
  return finite(x) && (x < 0 ? -x : x) >= (sizeof x == 4 ? __FLT_MIN__ : __DBL_MIN__);
}
template <class T> struct complex { T re, im; };
template <class T> constexpr complex<T> operator*(complex<T> a, complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class T> constexpr complex<T> operator/(complex<T> a, complex<T> b) {
  T n = b.re * b.re + b.im * b.im;
  return {(a.re * b.re + a.im * b.im) / n, (a.im * b.re - a.re * b.im) / n};
}
constexpr bool always_lock_free(size_t n, const volatile void *) { return n <= 8; }
}  // namespace __stand_in
#define __STAND_IN_BODY(...) ;
#include <by_clang.h>

#define __STAND_IN(trait, ...) ::__stand_in::trait<__VA_ARGS__>
#define __STAND_IN_BARE(trait, ...) __STAND_IN(trait, typename ::__stand_in::bare<__VA_ARGS__>::type)
#define __is_same(...) __STAND_IN(same, __VA_ARGS__)::value
#define __is_const(...) __STAND_IN(constant, __VA_ARGS__)::value
#define __is_volatile(...) __STAND_IN(changing, __VA_ARGS__)::value
#define __is_reference(...) __STAND_IN(reference, __VA_ARGS__)::value
#define __is_function(...) __STAND_IN(function, __VA_ARGS__)::value
#define __is_object(...) __STAND_IN(object, __VA_ARGS__)::value
#define __is_scoped_enum(...) __STAND_IN(scoped, __VA_ARGS__)::value
#define __is_nothrow_convertible(...) __STAND_IN(safely, __VA_ARGS__)::value
#define __is_convertible __is_convertible_to
#define __is_pointer(...) __STAND_IN_BARE(pointer, __VA_ARGS__)::value
#define __is_array(...) (__STAND_IN(array, __VA_ARGS__)::kind != 0)
#define __is_unbounded_array(...) (__STAND_IN(array, __VA_ARGS__)::kind == 1)
#define __is_bounded_array(...) (__STAND_IN(array, __VA_ARGS__)::kind == 2)
#define __is_member_pointer(...) (__STAND_IN_BARE(member, __VA_ARGS__)::kind != 0)
#define __is_member_object_pointer(...) (__STAND_IN_BARE(member, __VA_ARGS__)::kind == 1)
#define __is_member_function_pointer(...) (__STAND_IN_BARE(member, __VA_ARGS__)::kind == 2)
#define __reference_constructs_from_temporary(...) false
#define __reference_converts_from_temporary(...) false
#define __remove_reference_t(...) typename __STAND_IN(referent, __VA_ARGS__)::type
#define __type_pack_element ::__stand_in::nth_t

#define __builtin_popcountg ::__stand_in::ones
#define __builtin_clzg ::__stand_in::leading
#define __builtin_ctzg ::__stand_in::trailing
#define __builtin_bswap16 ::__stand_in::swapped<unsigned short>
#define __builtin_bswap32 ::__stand_in::swapped<unsigned>
#define __builtin_bswap64 ::__stand_in::swapped<unsigned long long>
#define __builtin_add_overflow ::__stand_in::add
#define __builtin_mul_overflow ::__stand_in::multiply
#define __builtin_isnan ::__stand_in::nan
#define __builtin_isinf ::__stand_in::infinite
#define __builtin_isfinite ::__stand_in::finite
#define __builtin_isnormal ::__stand_in::normal
#define __builtin_signbit ::__stand_in::negative
#define __builtin_fpclassify(a, b, c, d, e, x) \
  (__builtin_isnan(x) ? a : __builtin_isinf(x) ? b : __builtin_isnormal(x) ? c : x ? d : e)
#define __builtin_isgreater(a, b) (a > b)
#define __builtin_isgreaterequal(a, b) (a >= b)
#define __builtin_isless(a, b) (a < b)
#define __builtin_islessequal(a, b) (a <= b)
#define __builtin_islessgreater(a, b) (a < b || a > b)
#define __builtin_isunordered(a, b) (a != a || b != b)
#define __builtin_constant_p(x) false
#define __builtin_operator_new ::operator new
#define __builtin_operator_delete ::operator delete
#define __builtin_trap ::abort
#define __builtin_va_list char *
#define __builtin_va_start(list, last) __va_start(&list, last)
#define __builtin_va_end(list) ((void)0)
#define __builtin_va_copy(to, from) (to = from)

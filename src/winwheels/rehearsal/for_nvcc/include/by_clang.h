// What only clang can do. nvcc's front end sees these declared, and the compile after it defined.
#ifndef __STAND_IN_BODY
#define __STAND_IN_BODY(...) { __VA_ARGS__; }
// clang-cl has this one as an inline function in a header, and not built in.
extern "C" inline unsigned char _addcarry_u64(unsigned char carry, unsigned __int64 a,
                                              unsigned __int64 b, unsigned __int64 *to) {
  return __builtin_ia32_addcarryx_u64(carry, a, b, to);
}
#endif

#define __ATOMIC(Result, name)                                    \
  template <class T, class... A> Result name(T *at, A... a) noexcept \
  __STAND_IN_BODY(return __atomic_##name(at, a...))
#define __GIVING_VALUE(name) __ATOMIC(decltype(T()), name)
#define __FENCE(name) template <class T> void name(T order) noexcept __STAND_IN_BODY(__atomic_##name(order))

namespace __stand_in {
__GIVING_VALUE(add_fetch) __GIVING_VALUE(fetch_add) __GIVING_VALUE(fetch_sub) __GIVING_VALUE(load_n)
__GIVING_VALUE(fetch_and) __GIVING_VALUE(fetch_or) __GIVING_VALUE(fetch_xor)
__ATOMIC(void, exchange) __ATOMIC(void, load) __ATOMIC(void, store) __ATOMIC(void, store_n)
__ATOMIC(bool, compare_exchange)
__FENCE(signal_fence) __FENCE(thread_fence)

// The front end would lose the word `template`.
template <size_t I, class F> constexpr void call_with(F &f) __STAND_IN_BODY(f.template operator()<I>())
}  // namespace __stand_in

#undef __ATOMIC
#undef __GIVING_VALUE
#undef __FENCE

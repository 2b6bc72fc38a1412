#pragma once
#define __INTERLOCKED(T, bits)                                \
  T _InterlockedIncrement##bits(T volatile *);                \
  T _InterlockedDecrement##bits(T volatile *);                \
  T _InterlockedExchange##bits(T volatile *, T);              \
  T _InterlockedExchangeAdd##bits(T volatile *, T);           \
  T _InterlockedAnd##bits(T volatile *, T);                   \
  T _InterlockedOr##bits(T volatile *, T);                    \
  T _InterlockedXor##bits(T volatile *, T);                   \
  T _InterlockedCompareExchange##bits(T volatile *, T, T);

extern "C" {
#include <clangs_intrinsics.h>
__INTERLOCKED(char, 8) __INTERLOCKED(short, 16) __INTERLOCKED(long, ) __INTERLOCKED(__int64, 64)
void _mm_mfence(void);
void _mm_pause(void);
unsigned __int64 __rdtsc(void);
unsigned char _addcarry_u64(unsigned char, unsigned __int64, unsigned __int64, unsigned __int64 *);
}
#undef __INTERLOCKED

#pragma once
#define __ABS(T) inline T abs(T x) noexcept { return x < 0 ? -x : x; }
extern "C++" {
__ABS(long) __ABS(long long) __ABS(float) __ABS(double) __ABS(long double)
}
#undef __ABS

// As Microsoft has it, since NVIDIA's headers give _wassert to device code.
#undef assert
#ifndef _wassert  // prelude.h has it as a macro for a while
extern "C" __declspec(dllimport) void __cdecl _wassert(const wchar_t *, const wchar_t *, unsigned);
#endif
#ifdef NDEBUG
#define assert(x) ((void)0)
#else
#define assert(x) (void)(!!(x) || (_wassert(L"" #x, L"" __FILE__, __LINE__), 0))
#endif

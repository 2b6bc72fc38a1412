// As Microsoft has it, since NVIDIA's headers declare _wassert, also for device code.
#undef assert
#ifdef NDEBUG
#define assert(x) ((void)0)
#else
#define assert(x) (void)(!!(x) || (_wassert(L"" #x, L"" __FILE__, __LINE__), 0))
#endif

/* libstdc++'s __cxa_thread_atexit runs the main thread's thread_local destructors twice when the
   process ends, which corrupts the heap. mingw-w64's own runs them once. */
int __mingw_cxa_thread_atexit(void (*destroy)(void *), void *object, void *module);

__attribute__((visibility("hidden")))
int __cxa_thread_atexit(void (*destroy)(void *), void *object, void *module) {
  return __mingw_cxa_thread_atexit(destroy, object, module);
}

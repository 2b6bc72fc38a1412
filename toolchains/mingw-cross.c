/* Destructors of thread_local objects, run once each and on memory that is still theirs.

   libstdc++'s __cxa_thread_atexit runs the main thread's twice when the process ends, which
   corrupts the heap. mingw-w64's runs them once, but for a std::thread only after emulated TLS has
   freed the objects (GCC bug 83562). So we use mingw-w64's, and hold each object's block back from
   emulated TLS, which keeps the block's address in the word before the object. */
#include <stdint.h>
#include <stdlib.h>

int __mingw_cxa_thread_atexit(void (*destroy)(void *), void *object, void *module);

struct held {
  void **slot;
  void *block;
};

/* Back to 0 once emulated TLS has freed this thread's storage. */
static _Thread_local int storage_lives;

static void release(void *argument) {
  struct held *held = argument;
  if (storage_lives) {
    *held->slot = held->block;
  } else {
    free(held->block);
  }
  free(held);
}

__attribute__((visibility("hidden")))
int __cxa_thread_atexit(void (*destroy)(void *), void *object, void *module) {
  void **slot = object ? (void **)object - 1 : NULL;
  int is_emulated = slot && (uintptr_t)slot - (uintptr_t)*slot < 4096;
  struct held *held = is_emulated ? malloc(sizeof *held) : NULL;
  if (held) {
    *held = (struct held){slot, *slot};
    *slot = NULL;
    storage_lives = 1;
    __mingw_cxa_thread_atexit(release, held, module); /* first in, so it runs last */
  }
  return __mingw_cxa_thread_atexit(destroy, object, module);
}

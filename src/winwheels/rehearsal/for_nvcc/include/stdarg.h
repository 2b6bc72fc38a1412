#pragma once
typedef char *va_list;
extern "C" void __cdecl __va_start(va_list *, ...);
#define va_start(list, last) __va_start(&list, last)
#define va_arg(list, T) (*(T *)((list += 8) - 8))
#define va_copy(to, from) (to = from)
#define va_end(list) ((void)0)

/* What compiled code refers to by itself: stack probes, /GS, /guard:cf and RTTI. */
#define NAKED(name, code) __attribute__((naked)) void name(void) { __asm__(code); }

int _fltused, __isa_available = 1; /* SSE2 */
unsigned long long __security_cookie = 0x2B992DDFA232;

/* Touches each page of the rax bytes below the stack pointer, and keeps every register. */
NAKED(__chkstk, "push %rcx; push %rax; lea 24(%rsp), %rcx;"
                "1: cmp $4096, %rax; jb 2f; sub $4096, %rcx; test %rcx, (%rcx); sub $4096, %rax; jmp 1b;"
                "2: sub %rax, %rcx; test %rcx, (%rcx); pop %rax; pop %rcx; ret")
NAKED(_alloca_probe, "jmp __chkstk")
NAKED(___chkstk_ms, "jmp __chkstk")
NAKED(__security_check_cookie, "cmp __security_cookie(%rip), %rcx; jne 1f; ret; 1: mov $2, %ecx; int $0x29")
NAKED(__report_rangecheckfailure, "mov $8, %ecx; int $0x29")
NAKED(__GSHandlerCheck, "mov $1, %eax; ret") /* ExceptionContinueSearch */

static NAKED(call_unchecked, "jmp *%rax")
static NAKED(check_nothing, "ret")
void *__guard_dispatch_icall_fptr = call_unchecked, *__guard_check_icall_fptr = check_nothing;

static void *keep(void *self) { return self; } /* no type_info is ever destroyed */
void *const type_info_table[] __asm__("\1??_7type_info@@6B@") = {keep};

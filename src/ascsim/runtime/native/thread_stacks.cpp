// Context switches between the SIMT threads of a core. Unlike swapcontext, they make no system call.
//
// void ascsim_switch_stack(void** context, void* target) saves the caller in `context` and resumes `target`.
// void ascsim_start_stack(void** context, void* top, void (*entry)(const void*), const void* argument) saves the caller
// and calls `entry`, which must not return, on the stack that ends at `top`.
#if defined(__x86_64__)
#define SAVE_CONTEXT "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov %rsi, %rsp\n"
#define RESTORE_CONTEXT "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
#define CALL_ENTRY ".cfi_undefined rip; mov %rcx, %rdi; call *%rdx; ud2\n"
#else
#define FOR_EACH_PAIR(op)                                                                                          \
    op " x19, x20, [sp]\n" op " x21, x22, [sp, 16]\n" op " x23, x24, [sp, 32]\n" op " x25, x26, [sp, 48]\n"        \
    op " x27, x28, [sp, 64]\n" op " x29, x30, [sp, 80]\n" op " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n"     \
    op " d12, d13, [sp, 128]\n" op " d14, d15, [sp, 144]\n"
#define SAVE_CONTEXT "sub sp, sp, 160\n" FOR_EACH_PAIR("stp") "mov x9, sp\nstr x9, [x0]\nmov sp, x1\n"
#define RESTORE_CONTEXT FOR_EACH_PAIR("ldp") "add sp, sp, 160\nret\n"
#define CALL_ENTRY ".cfi_undefined x30\nmov x0, x3\nblr x2\nbrk 0\n"
#endif

#define DEFINE_FUNCTION(name, body) \
    asm(".pushsection .text\n.p2align 4\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" body ".cfi_endproc\n.popsection")

DEFINE_FUNCTION("ascsim_switch_stack", SAVE_CONTEXT RESTORE_CONTEXT);
DEFINE_FUNCTION("ascsim_start_stack", SAVE_CONTEXT CALL_ENTRY);

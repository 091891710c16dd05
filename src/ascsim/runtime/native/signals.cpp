// Signal handlers: a crash terminates only its fiber, and a timer periodically preempts a running fiber.
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <initializer_list>

#include "runtime.h"

namespace {

constexpr int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
constexpr int TIMER_SIGNAL = SIGURG;  // ignored by default, and debuggers do not stop at it
constexpr long TICK_NANOSECONDS = 20'000'000;
constexpr size_t LEAF_FUNCTION_BYTES = 2048;
constexpr size_t SIGNAL_STACK_BYTES = 256 << 10;

struct sigaction previous_actions[NSIG];
struct Range { uintptr_t begin, end; } system_code[16];
int system_range_count;

struct ThreadState {
    timer_t timer;
    bool has_timer;
    stack_t stack;
    ~ThreadState()
    {
        if (has_timer) timer_delete(timer);
        stack.ss_flags = SS_DISABLE;
        sigaltstack(&stack, nullptr);
        free(stack.ss_sp);
        stack = {}, has_timer = false;  // static destructors come later, and may launch
    }
};
thread_local ThreadState thread_state;
__attribute__((tls_model("initial-exec"))) __thread sigjmp_buf* unwind_recovery;

void* get_program_counter(void* context)
{
    const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
    return reinterpret_cast<void*>(registers.gregs[REG_RIP]);
#else
    return reinterpret_cast<void*>(registers.pc);
#endif
}

void handle_fatal_signal(int number, siginfo_t* info, void* context)
{
    if (unwind_recovery) siglongjmp(*unwind_recovery, 1);
    if (info->si_code == SI_USER && terminate_program(number)) return;  // sent by kill, so there is no faulting line
    Backtrace trace{number, info->si_addr, get_program_counter(context), {}};
    record_frames(trace);
    if (current_fiber) {
        current_fiber->backtrace = trace;
        current_fiber->reason = SuspendReason::CRASH;
        setcontext(&current_fiber->caller_context);
    }
    report_program_crash(trace);
    // The crash is outside user code. The previous handler runs only once, since it may chain back to this one.
    sigaction(number, &previous_actions[number], nullptr);
    previous_actions[number] = {};
    raise(number);
}

bool is_system_code(uintptr_t pc)
{
    for (int i = 0; i < system_range_count; ++i) {
        if (system_code[i].begin <= pc && pc < system_code[i].end) return true;
    }
    return false;
}

// System code may hold a lock that Python needs. A memcpy or memset called by the kernel holds none, and a kernel
// can spend all its time there. They are leaf functions, so the return address is available without unwinding.
bool may_suspend(void* context)
{
    const auto pc = reinterpret_cast<uintptr_t>(get_program_counter(context));
    const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
    for (void* leaf : {(void*)memcpy, (void*)memmove, (void*)memset}) {
        if (pc - reinterpret_cast<uintptr_t>(leaf) + LEAF_FUNCTION_BYTES / 8 < LEAF_FUNCTION_BYTES) {
#if defined(__x86_64__)
            return !is_system_code(*reinterpret_cast<uintptr_t*>(registers.gregs[REG_RSP]));
#else
            return !is_system_code(registers.regs[30]);
#endif
        }
    }
    return !is_system_code(pc);
}

void handle_timer_tick(int, siginfo_t*, void* context)
{
    if (!current_fiber || unwind_recovery || !may_suspend(context)) return;
    const int saved_errno = errno;
    current_fiber->backtrace.pc = get_program_counter(context);
    suspend_fiber(SuspendReason::TICK);
    errno = saved_errno;
}

void install_handler(int number, void (*handler)(int, siginfo_t*, void*), int flags)
{
    struct sigaction action {}, old {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    sigaction(number, &action, &old);
    if (old.sa_sigaction != handler) previous_actions[number] = old;
}

int record_system_code(dl_phdr_info* library, size_t, void*)
{
    for (const char* name : {"/libc.so", "/ld-", "/libpthread", "/libgcc_s", "/libstdc++", "/libascsim_runtime"}) {
        for (int i = 0; strstr(library->dlpi_name, name) && i < library->dlpi_phnum; ++i) {
            const auto& segment = library->dlpi_phdr[i];
            if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && system_range_count < 16) {
                const uintptr_t begin = library->dlpi_addr + segment.p_vaddr;
                system_code[system_range_count++] = {begin, begin + segment.p_memsz};
            }
        }
    }
    return 0;
}

__attribute__((constructor)) void initialize_library()
{
    void* frame;
    backtrace(&frame, 1);  // loads the unwinder, which a signal handler could not
    dl_iterate_phdr(record_system_code, nullptr);
    pthread_atfork(nullptr, nullptr, [] { thread_state.has_timer = false; });
}

} // namespace

// If unwinding crashes on a corrupt stack, the frames found before that are kept.
void record_frames(Backtrace& trace)
{
    sigjmp_buf recovery;
    memset(trace.frames, 0, sizeof trace.frames);
    if (!sigsetjmp(recovery, 1)) {
        unwind_recovery = &recovery;
        backtrace(trace.frames, sizeof trace.frames / sizeof *trace.frames);
    }
    unwind_recovery = nullptr;
}

void install_signal_handlers()
{
    struct sigaction current;
    sigaction(SIGSEGV, nullptr, &current);
    if (current.sa_sigaction != handle_fatal_signal) {  // other code, such as Python's faulthandler, can replace it
        for (int number : FATAL_SIGNALS) install_handler(number, handle_fatal_signal, SA_ONSTACK | SA_NODEFER);
        install_handler(TIMER_SIGNAL, handle_timer_tick, SA_RESTART);
    }
    if (!thread_state.stack.ss_sp) thread_state.stack = {malloc(SIGNAL_STACK_BYTES), 0, SIGNAL_STACK_BYTES};
    sigaltstack(&thread_state.stack, nullptr);
}

void set_preemption_timer(bool enable)
{
    if (!thread_state.has_timer) {
        sigevent event{};
        event.sigev_notify = SIGEV_THREAD_ID;
        event.sigev_signo = TIMER_SIGNAL;
        event._sigev_un._tid = syscall(SYS_gettid);
        thread_state.has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread_state.timer) == 0;
    }
    const timespec period{0, enable ? TICK_NANOSECONDS : 0};
    const itimerspec schedule{period, period};
    if (thread_state.has_timer) timer_settime(thread_state.timer, 0, &schedule, nullptr);
}

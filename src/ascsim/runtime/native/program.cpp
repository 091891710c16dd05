// Runs a program's main on a separate thread. At any kind of exit that thread blocks forever, and Python reports.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "runtime.h"

namespace {

constexpr int TERMINATING_SIGNALS[] = {SIGHUP, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGVTALRM, SIGINT};

int64_t (*host_call_handler)(const char*, const uint64_t*, const Backtrace*);
ExitInfo exit_info;
bool has_exited;
pid_t program_pid;
pthread_t reporting_thread;
int quick_exit_status;
sem_t exit_semaphore;

void record_exit(const ExitInfo& info)
{
    if (!__atomic_exchange_n(&has_exited, true, __ATOMIC_SEQ_CST)) {
        exit_info = info;
        sem_post(&exit_semaphore);
    }
}

[[noreturn]] void record_exit_and_block(const ExitInfo& info)
{
    record_exit(info);
    for (;;) pause();
}

void handle_termination(int number, siginfo_t* info, void*)
{
    if (!terminate_program(number)) {  // a child of the program ends like any process
        signal(number, SIG_DFL);
        raise(number);
    } else if (is_program_thread() && info->si_pid == program_pid) {
        record_exit_and_block({});  // a write to a closed pipe, or raise, must not return; any other signal may have interrupted Python
    }
}

// An ignored signal (nohup) and the program's own handlers stay as they are.
void replace_default_action(int number, bool enable)
{
    struct sigaction action;
    sigaction(number, nullptr, &action);
    if (enable ? action.sa_handler != SIG_DFL : action.sa_sigaction != handle_termination) return;
    action.sa_sigaction = enable ? handle_termination : nullptr;
    action.sa_flags = enable ? SA_SIGINFO : 0;  // without SA_RESTART, so that it interrupts a flush to a full pipe
    sigaction(number, &action, nullptr);
}

} // namespace

// False in a child process, and on the thread that reports and then ends the process.
bool is_program_thread() { return getpid() == program_pid && !pthread_equal(pthread_self(), reporting_thread); }

void report_program_crash(const Backtrace& backtrace)
{
    if (is_program_thread()) record_exit_and_block({0, nullptr, backtrace});
}

// Returns false if this process is not a program.
bool terminate_program(int signal_number)
{
    if (getpid() != program_pid) return false;
    record_exit({0, nullptr, {}, signal_number});
    return true;
}

void catch_termination(int signal_number, bool enable)
{
    for (int number : TERMINATING_SIGNALS) {
        if (number == signal_number && is_program_thread()) replace_default_action(number, enable);
    }
}

void exit_immediately(int status)
{
    if (current_fiber) abort();
    if (is_program_thread()) record_exit_and_block({status, nullptr, {}, 0, true});
    _exit(status);
}

void exit_quickly(int status)
{
    if (current_fiber) abort();
    quick_exit_status = status;
    quick_exit(status);
}

EXPORT void ascsim_prepare_program(decltype(host_call_handler) callback)
{
    host_call_handler = callback;
    sem_init(&exit_semaphore, 0, 0);
    program_pid = getpid();
    reporting_thread = pthread_self();
    for (int number : TERMINATING_SIGNALS) replace_default_action(number, true);
}

EXPORT void ascsim_stop_program(int64_t status) { record_exit_and_block({status, nullptr, {}}); }

EXPORT void ascsim_run_program(const char* path, int64_t count, char** arguments)
{
    install_signal_handlers();
    char* const separator = strrchr(arguments[0], '/');
    program_invocation_name = arguments[0];
    program_invocation_short_name = separator ? separator + 1 : arguments[0];
    // Exit handlers run in reverse order, so these follow the program's own and its static destructors.
    on_exit([](int status, void*) { if (is_program_thread()) ascsim_stop_program(status); }, nullptr);
    at_quick_exit([] { exit_immediately(quick_exit_status); });
    void* library = dlopen(path, RTLD_NOW);
    void* entry = library ? dlsym(library, "main") : nullptr;
    if (!entry) record_exit_and_block({0, library ? "the program has no main function" : dlerror(), {}});
    exit(reinterpret_cast<int (*)(int, char**, char**)>(entry)(count, arguments, environ));
}

// Returns null if the program is still running after 100 ms.
EXPORT const ExitInfo* ascsim_wait_for_exit()
{
    timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + 100'000'000) / 1'000'000'000;
    deadline.tv_nsec = (deadline.tv_nsec + 100'000'000) % 1'000'000'000;
    return sem_timedwait(&exit_semaphore, &deadline) == 0 ? &exit_info : nullptr;
}

// Flushes the program's output. A thread that crashed in printf never releases the lock of stdout.
EXPORT void ascsim_flush_output()
{
    int attempt_count = 0;
    for (; attempt_count < 100 && ftrylockfile(stdout); ++attempt_count) usleep(1000);
    // After a signal, the report must not wait for a full pipe.
    pollfd output{STDOUT_FILENO, POLLOUT, 0};
    if (exit_info.signal && (attempt_count == 100 || poll(&output, 1, 0) != 1 || output.revents != POLLOUT)) return;
    fflush_unlocked(stdout);
    if (has_exited && !exit_info.crash.signal && !exit_info.signal && !exit_info.is_immediate) {
        // Unsynchronized, std::cout has a buffer of its own. It is found by name, because <iostream> is slow to compile.
        const auto cout = static_cast<void**>(dlsym(RTLD_DEFAULT, "_ZSt4cout"));
        if (cout && *cout) reinterpret_cast<void (*)(void*)>(dlsym(RTLD_DEFAULT, "_ZNSo5flushEv"))(cout);
        fflush(nullptr);
    }
}

// The user's code is linked with --wrap=exit, so that a kernel cannot end the Python process.
EXPORT void __wrap_exit(int status) { current_fiber ? abort() : exit(status); }

EXPORT int64_t ascsim_host_call(const char* name, const uint64_t* arguments)
{
    if (current_fiber) abort();  // a host call in a kernel becomes a crash finding at that line
    if (has_exited && is_program_thread()) record_exit_and_block({});  // the report is being written
    Backtrace backtrace{};
    record_frames(backtrace);
    if (host_call_handler) return host_call_handler(name, arguments, &backtrace);
    if (int64_t result; call_interpreter(name, arguments, backtrace, result)) return result;
    fprintf(stderr, "ascsim: this code calls %s, so it must be started by `ascsim run`, built as a program or loaded by a Python that has ascsim\n", name);
    exit(2);
}

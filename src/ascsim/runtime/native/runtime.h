// Shared by the files of the runtime library. state/layout/native_runtime.py generates generated_layout.h.
// The library is compiled on first use, so it avoids the large C++ headers, such as <chrono> and <mutex>.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

#include "generated_layout.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

using namespace ascsim::layout;

struct Fiber : FiberState {
    SuspendReason reason;
    bool is_backtrace_requested;
    ucontext_t context, caller_context;
};

extern __thread Fiber* current_fiber __attribute__((tls_model("initial-exec")));

constexpr int64_t SPIN_MICROSECONDS = 500;
constexpr int64_t SIGNAL_POLL_MICROSECONDS = 20000;  // a wait returns to Python this often, to handle signals

struct MutexLock {
    pthread_mutex_t& mutex;
    explicit MutexLock(pthread_mutex_t& locked_mutex) : mutex(locked_mutex) { pthread_mutex_lock(&mutex); }
    ~MutexLock() { pthread_mutex_unlock(&mutex); }
};

inline int64_t read_microseconds()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// Returns false after the timeout. It spins first, because a thread wake-up takes longer than a typical block.
template <class Condition>
bool wait_until(Condition condition, int64_t timeout_microseconds)
{
    if (condition()) return true;
    const auto start_time = read_microseconds();
    while (!condition()) {
        const auto elapsed = read_microseconds() - start_time;
        if (elapsed > timeout_microseconds) return false;
        elapsed < SPIN_MICROSECONDS ? sched_yield() : usleep(100);
    }
    return true;
}

EXPORT int64_t ascsim_claim_task(Job* job, int64_t worker);
EXPORT void ascsim_apply_template(Fiber* fiber, const Job* job);
EXPORT int64_t ascsim_start_fiber(Fiber* fiber, Job* job, int64_t worker, int64_t task);
EXPORT void ascsim_set_preemption(int64_t enable);
void suspend_fiber(SuspendReason reason);
void install_signal_handlers();
void set_preemption_timer(bool enable);
void record_frames(Backtrace& backtrace);
void report_program_crash(const Backtrace& backtrace);
bool terminate_program(int signal_number);
bool is_program_thread();
void catch_termination(int signal_number, bool enable);
bool call_interpreter(const char* name, const uint64_t* arguments, const Backtrace& backtrace, int64_t& result);
void exit_immediately(int status);
void exit_quickly(int status);
EXPORT int64_t ascsim_host_call(const char* name, const uint64_t* arguments);

// Fibers and lock-free task assignment. A fiber suspends to the Python thread that resumed it.
#include <fenv.h>

#include <cstring>

#include "runtime.h"

extern "C" {
__attribute__((visibility("default"), tls_model("initial-exec"))) __thread void* ascsim_core;
}
__thread Fiber* current_fiber;

void suspend_fiber(SuspendReason reason)
{
    Fiber* fiber = current_fiber;
    fiber->reason = reason;
    fiber->stack_pointer = static_cast<char*>(__builtin_frame_address(0));
    for (;;) {
        swapcontext(&fiber->context, &fiber->caller_context);
        if (!fiber->is_backtrace_requested) return;
        record_frames(fiber->backtrace);
    }
}

static bool has_turn(const Job* job, int64_t ticket)
{
    for (int64_t worker = 0; worker < job->worker_count; ++worker) {
        if (__atomic_load_n(&job->tickets[worker], __ATOMIC_ACQUIRE) < ticket) return false;
    }
    return true;
}

// Returns the next task, or -1. Until a task blocks, tasks are assigned in order and a task's ticket is its index.
EXPORT int64_t ascsim_claim_task(Job* job, int64_t worker)
{
    int64_t task = __atomic_load_n(&job->next_task, __ATOMIC_SEQ_CST);
    do {
        if (task >= __atomic_load_n(&job->task_count, __ATOMIC_SEQ_CST)) return -1;
        __atomic_store_n(&job->tickets[worker], task, __ATOMIC_SEQ_CST);
    } while (!__atomic_compare_exchange_n(&job->next_task, &task, task + 1, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    return task;
}

// Makes ascsim_claim_task return -1 from now on. Returns the number of claimed tasks.
EXPORT int64_t ascsim_close_task_queue(Job* job) { return __atomic_exchange_n(&job->next_task, INT64_MAX, __ATOMIC_SEQ_CST); }

EXPORT int64_t ascsim_wait_for_turn(const Job* job, int64_t ticket) { return wait_until([=] { return has_turn(job, ticket); }, SIGNAL_POLL_MICROSECONDS); }

EXPORT void ascsim_apply_template(Fiber* fiber, const Job* job)
{
    for (const ByteSpan* span = job->template_spans; span->size; ++span) {
        memcpy(static_cast<char*>(fiber->core) + span->offset, job->core_template + span->offset, span->size);
    }
}

static void run_tasks()
{
    Fiber* fiber = current_fiber;
    Job* job = fiber->job;
    fesetenv(FE_DFL_ENV);  // the host program may have turned on flush-to-zero
    for (int64_t task = *fiber->task; task >= 0; task = ascsim_claim_task(job, fiber->worker)) {
        *fiber->task = task;
        *fiber->has_pending_predecessors = !has_turn(job, job->tickets[fiber->worker]);
        job->begin();
        job->body(job->arguments);
        job->end();
    }
    suspend_fiber(SuspendReason::IDLE);
}

EXPORT int64_t ascsim_get_fiber_size() { return sizeof(Fiber); }

// The upcall handler of each core.
EXPORT int ascsim_suspend_for_upcall(void*) { return suspend_fiber(SuspendReason::UPCALL), 0; }

EXPORT int64_t ascsim_resume_fiber(Fiber* fiber)
{
    ascsim_core = fiber->core;
    current_fiber = fiber;
    swapcontext(&fiber->caller_context, &fiber->context);
    current_fiber = nullptr;
    ascsim_core = nullptr;
    return int64_t(fiber->reason);
}

// Discards the fiber's context and runs `task` on it.
EXPORT int64_t ascsim_start_fiber(Fiber* fiber, Job* job, int64_t worker, int64_t task)
{
    fiber->job = job;
    fiber->worker = worker;
    *fiber->task = task;
    getcontext(&fiber->context);
    fiber->context.uc_stack = {fiber->stack_end - fiber->stack_size, 0, static_cast<size_t>(fiber->stack_size)};
    makecontext(&fiber->context, run_tasks, 0);
    return ascsim_resume_fiber(fiber);
}

// Makes a suspended fiber fill in its `backtrace`.
EXPORT void ascsim_record_backtrace(Fiber* fiber)
{
    fiber->is_backtrace_requested = true;
    ascsim_resume_fiber(fiber);
    fiber->is_backtrace_requested = false;
}

// Each thread enables preemption while it runs the tasks of a launch.
EXPORT void ascsim_set_preemption(int64_t enable)
{
    if (enable) install_signal_handlers();
    set_preemption_timer(enable);
}

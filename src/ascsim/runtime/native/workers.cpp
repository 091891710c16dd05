// Runs a launch on the launching thread and the pool threads, until it ends or a core needs Python.
#include <pthread.h>

#include "runtime.h"

namespace {

// Unlike the C++ types, these have no destructor that would wait for the pool threads at exit.
pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t job_opened = PTHREAD_COND_INITIALIZER;
Job* open_job;  // the latest parallel launch, while it admits workers
int64_t open_serial;

__attribute__((constructor)) void initialize_pool()
{
    pthread_atfork(nullptr, nullptr, [] { pool_mutex = PTHREAD_MUTEX_INITIALIZER, job_opened = PTHREAD_COND_INITIALIZER, open_job = nullptr; });
}

int64_t load(const int64_t& variable) { return __atomic_load_n(&variable, __ATOMIC_SEQ_CST); }
void store(int64_t& variable, int64_t value) { __atomic_store_n(&variable, value, __ATOMIC_SEQ_CST); }

// Returns FINISHED, or the reason with which the worker must enter Python.
SuspendReason run_worker(Job* job, int64_t worker)
{
    auto reason = SuspendReason::IDLE;
    Fiber* fiber = static_cast<Fiber*>(job->fibers[worker]);
    if (fiber) ascsim_apply_template(fiber, job);
    if (fiber && !load(job->is_serviced)) {
        if (const int64_t task = ascsim_claim_task(job, worker); task >= 0) {
            ascsim_set_preemption(true);
            reason = SuspendReason(ascsim_start_fiber(fiber, job, worker, task));
            ascsim_set_preemption(false);
        }
        if (reason == SuspendReason::IDLE) {
            // In this order, the scheduler either sees that the slice has ended or is notified by this worker.
            store(job->tickets[worker], INT64_MAX);
            if (!load(job->is_serviced)) return SuspendReason::FINISHED;
        }
    }
    store(job->is_serviced, true);
    return reason;
}

bool are_logs_disjoint(const Job* job)
{
    LogSpan logs[kMaxWorkers];
    LogQuery query{logs, 0, true};
    const Fiber* logging_fiber = nullptr;
    for (int64_t worker = 0; worker < job->joined_count; ++worker) {
        const Fiber* fiber = static_cast<Fiber*>(job->fibers[worker]);
        if (*fiber->log_length) logs[query.log_count++] = {fiber->log, *fiber->log_length}, logging_fiber = fiber;
    }
    if (logging_fiber) (*logging_fiber->log_test)(nullptr, nullptr, nullptr, &query);
    return query.is_disjoint;
}

// Waits for a launch that has tasks left, and joins it. Returns false if the thread must end.
bool join_next_job(Assignment* assignment)
{
    const auto has_news = [=] { return load(open_serial) != assignment->serial || load(assignment->is_stopped); };
    for (;;) {
        wait_until(has_news, SPIN_MICROSECONDS);
        MutexLock lock(pool_mutex);
        while (!has_news()) pthread_cond_wait(&job_opened, &pool_mutex);
        if (assignment->is_stopped) return false;
        assignment->serial = open_serial;
        Job* job = open_job;
        if (!job || job->joined_count == job->worker_count) continue;
        // Once Python assigns the tasks, `next_task` is INT64_MAX.
        if (const int64_t task = load(job->next_task); task >= load(job->task_count) && task != INT64_MAX) continue;
        assignment->job = job, assignment->worker = job->joined_count++;
        __atomic_add_fetch(&job->active_pool_workers, 1, __ATOMIC_SEQ_CST);
        // The binary fan-out limits thread wake-ups in short launches.
        for (int64_t child = 2 * assignment->worker + 1; child < 2 * assignment->worker + 3 && child < job->worker_count; ++child) {
            pthread_cond_signal(&job_opened);
        }
        return true;
    }
}

}  // namespace

EXPORT void ascsim_leave_job(Job* job) { __atomic_sub_fetch(&job->active_pool_workers, 1, __ATOMIC_SEQ_CST); }

// Admits no more pool workers. Returns whether all have left within SIGNAL_POLL_MICROSECONDS.
EXPORT int64_t ascsim_join_workers(Job* job)
{
    if (job->worker_count == 1) return true;
    if (MutexLock lock(pool_mutex); open_job == job) open_job = nullptr;
    return wait_until([=] { return !load(job->active_pool_workers); }, SIGNAL_POLL_MICROSECONDS);
}

// Returns FINISHED, or the reason with which the launching thread must enter Python.
EXPORT int64_t ascsim_run_launch(Job* job)
{
    job->next_task = 0, job->task_count = job->block_count, job->joined_count = 1;
    for (int64_t worker = 0; worker < job->worker_count; ++worker) job->tickets[worker] = INT64_MAX;
    if (job->worker_count > 1) {
        MutexLock lock(pool_mutex);
        open_job = job, store(open_serial, open_serial + 1);
        for (int64_t child = 1; child < 3 && child < job->worker_count; ++child) pthread_cond_signal(&job_opened);
    }
    const SuspendReason reason = run_worker(job, 0);
    if (reason != SuspendReason::FINISHED) return int64_t(reason);
    if (ascsim_join_workers(job) && !load(job->is_serviced) && are_logs_disjoint(job)) return int64_t(reason);
    store(job->is_serviced, true);
    return int64_t(SuspendReason::IDLE);
}

// Runs launches until one needs Python, which must then call ascsim_leave_job. Returns false if the thread must end.
EXPORT int64_t ascsim_run_pool_worker(Assignment* assignment)
{
    while (join_next_job(assignment)) {
        assignment->reason = int64_t(run_worker(assignment->job, assignment->worker));
        if (assignment->reason != int64_t(SuspendReason::FINISHED)) return true;
        ascsim_leave_job(assignment->job);
    }
    return false;
}

EXPORT void ascsim_stop_pool_worker(Assignment* assignment)
{
    MutexLock lock(pool_mutex);
    store(assignment->is_stopped, true);
    pthread_cond_broadcast(&job_opened);
}

// Passes the host calls of a library that Python has loaded to api/extensions/host_calls.py.
#include <search.h>

#include <cstdlib>

#include "runtime.h"

// Python's stable ABI. The symbols are null in a process without an interpreter.
extern "C" {
#define PYTHON_API __attribute__((weak, visibility("default")))
PYTHON_API int Py_IsInitialized();
PYTHON_API void* PyGILState_GetThisThreadState();
PYTHON_API int PyGILState_Ensure();
PYTHON_API void PyGILState_Release(int);
PYTHON_API void* PyImport_ImportModule(const char*);
PYTHON_API void* PyObject_CallMethod(void*, const char*, const char*, ...);
PYTHON_API long long PyLong_AsLongLong(void*);
PYTHON_API void* PyErr_GetRaisedException();
PYTHON_API void PyErr_Print();
PYTHON_API int PyThreadState_SetAsyncExc(unsigned long, void*);
PYTHON_API unsigned long PyThread_get_thread_ident();
PYTHON_API void Py_DecRef(void*);
}

namespace {

constexpr int64_t ACL_ERROR_FAILURE = 500000;

struct Storage {
    uint64_t address, size;
};

void* storage_tree;
pthread_mutex_t storage_mutex = PTHREAD_MUTEX_INITIALIZER;

// Overlapping ranges compare equal.
int compare_storages(const void* left, const void* right)
{
    const Storage &a = *static_cast<const Storage*>(left), &b = *static_cast<const Storage*>(right);
    return a.address + a.size <= b.address ? -1 : b.address + b.size <= a.address;
}

Storage* find_storage(uint64_t address)
{
    const Storage key{address, 1};
    const auto node = static_cast<Storage**>(tfind(&key, &storage_tree, compare_storages));
    return node ? *node : nullptr;
}

} // namespace

// Returns false if the process has no interpreter that can import ascsim.
// No exception can cross the caller's C frames, so it is raised asynchronously, when Python code next runs. If that is
// in a later host call, that call fails with the same exception.
bool call_interpreter(const char* name, const uint64_t* arguments, const Backtrace& backtrace, int64_t& result)
{
    if (!Py_IsInitialized || !Py_IsInitialized()) return false;
    const int is_python_thread = PyGILState_GetThisThreadState() != nullptr, state = PyGILState_Ensure();
    static void* module;
    if (!module && !(module = PyImport_ImportModule("ascsim.api.extensions.host_calls"))) {
        PyErr_Print();
    } else if (void* value = PyObject_CallMethod(module, "handle_host_call", "sKK", name, arguments, &backtrace)) {
        result = PyLong_AsLongLong(value);
        Py_DecRef(value);
    } else {
        result = ACL_ERROR_FAILURE;
        void* type = PyObject_CallMethod(module, "defer_exception", "Ni", PyErr_GetRaisedException(), is_python_thread);
        type ? void(PyThreadState_SetAsyncExc(PyThread_get_thread_ident(), type)) : PyErr_Print();
        Py_DecRef(type);
    }
    PyGILState_Release(state);
    return module;
}

// include/ascsim/torch_npu.h records the storages of PyTorch here, since a launch receives only pointers.
EXPORT void ascsim_add_storage(uint64_t address, uint64_t size)
{
    const auto unlock = [] { pthread_mutex_unlock(&storage_mutex); };
    static const int fork_status = pthread_atfork([] { pthread_mutex_lock(&storage_mutex); }, unlock, unlock);
    const MutexLock lock(storage_mutex);
    if (size && !fork_status && !find_storage(address)) tsearch(new Storage{address, size}, &storage_tree, compare_storages);
}

EXPORT void ascsim_remove_storage(uint64_t address)
{
    const MutexLock lock(storage_mutex);
    if (Storage* storage = find_storage(address)) {
        tdelete(storage, &storage_tree, compare_storages);
        delete storage;
    }
}

// Stores the address and size of the storage that contains `address` in `result`. Returns false if there is none.
EXPORT int64_t ascsim_find_storage(uint64_t address, Storage* result)
{
    const MutexLock lock(storage_mutex);
    const Storage* storage = find_storage(address);
    return storage && (*result = *storage, true);
}

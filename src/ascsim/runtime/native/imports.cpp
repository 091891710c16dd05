// A program shares its process with Python. Its calls to the C library are redirected where that would show:
// /proc/self/exe must name the program, and its findings must be reported before the process ends or is replaced.
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime.h"

namespace {

const char* executable_path;  // the target of /proc/self/exe; null outside a program
const char* image_path;       // the file that opening the link reads; `ascsim run` creates none at executable_path

bool is_executable_link(const char* path)
{
    if (!path || strncmp(path, "/proc/", 6)) return false;
    char by_pid[32];
    snprintf(by_pid, sizeof by_pid, "/proc/%d/exe", getpid());
    return !strcmp(path, "/proc/self/exe") || !strcmp(path, "/proc/thread-self/exe") || !strcmp(path, by_pid);
}

ssize_t read_link_at(int directory, const char* path, char* buffer, size_t size)
{
    if (!is_executable_link(path)) return readlinkat(directory, path, buffer, size);
    const size_t length = strnlen(executable_path, size);
    memcpy(buffer, executable_path, length);
    return length;
}

ssize_t read_link(const char* path, char* buffer, size_t size) { return read_link_at(AT_FDCWD, path, buffer, size); }

char* resolve_path(const char* path, char* buffer)
{
    if (!is_executable_link(path)) return realpath(path, buffer);
    return buffer ? strcpy(buffer, executable_path) : strdup(executable_path);
}

char* canonicalize_path(const char* path) { return resolve_path(path, nullptr); }

unsigned long get_auxiliary_value(unsigned long type)
{
    return type == AT_EXECFN ? reinterpret_cast<unsigned long>(executable_path) : getauxval(type);
}

const char* map_image_path(const char* path) { return is_executable_link(path) ? image_path : path; }
int open_at(int directory, const char* path, int flags, mode_t mode) { return openat(directory, map_image_path(path), flags, mode); }
int open_file(const char* path, int flags, mode_t mode) { return open_at(AT_FDCWD, path, flags, mode); }
FILE* open_stream(const char* path, const char* mode) { return fopen(map_image_path(path), mode); }
int stat_file(const char* path, struct stat* status) { return stat(map_image_path(path), status); }

const char* prepare_exec(const char* path)
{
    if (is_program_thread()) ascsim_host_call("prepare_exec", nullptr);
    return is_executable_link(path) ? executable_path : path;
}

using Strings = char* const*;
int exec_file(const char* path, Strings arguments, Strings variables) { return execve(prepare_exec(path), arguments, variables); }
int exec_search(const char* name, Strings arguments, Strings variables) { return execvpe(prepare_exec(name), arguments, variables); }
int exec_descriptor(int file, Strings arguments, Strings variables) { return prepare_exec(nullptr), fexecve(file, arguments, variables); }

template <auto exec>
int exec_vector(const char* path, Strings arguments) { return exec(path, arguments, environ); }

template <auto exec, bool has_variables>
int exec_list(const char* path, ...)
{
    va_list list;
    size_t count = 1;
    va_start(list, path);
    while (va_arg(list, char*)) ++count;
    const Strings variables = has_variables ? va_arg(list, Strings) : environ;
    va_end(list);
    const auto arguments = static_cast<char**>(alloca(count * sizeof(char*)));
    va_start(list, path);
    for (size_t index = 0; index < count; ++index) arguments[index] = va_arg(list, char*);
    va_end(list);
    return exec(path, arguments, variables);
}

// The program sees SIG_DFL wherever the handler that reports findings is installed.
int set_action(int number, const struct sigaction* action, struct sigaction* old)
{
    catch_termination(number, false);
    const int result = sigaction(number, action, old);
    catch_termination(number, true);
    return result;
}

sighandler_t set_handler(int number, sighandler_t handler)
{
    catch_termination(number, false);
    const sighandler_t old = signal(number, handler);
    catch_termination(number, true);
    return old;
}

// The _chk and _2 variants, from _FORTIFY_SOURCE, differ only in their last parameter.
const struct { const char* name; void* function; } REPLACEMENTS[] = {
    {"readlink", (void*)read_link}, {"__readlink_chk", (void*)read_link},
    {"readlinkat", (void*)read_link_at}, {"__readlinkat_chk", (void*)read_link_at},
    {"realpath", (void*)resolve_path}, {"__realpath_chk", (void*)resolve_path},
    {"canonicalize_file_name", (void*)canonicalize_path}, {"getauxval", (void*)get_auxiliary_value},
    {"open", (void*)open_file}, {"open64", (void*)open_file}, {"__open_2", (void*)open_file},
    {"openat", (void*)open_at}, {"openat64", (void*)open_at},
    {"fopen", (void*)open_stream}, {"fopen64", (void*)open_stream},
    {"stat", (void*)stat_file}, {"stat64", (void*)stat_file},
    {"_exit", (void*)exit_immediately}, {"_Exit", (void*)exit_immediately}, {"quick_exit", (void*)exit_quickly},
    {"execve", (void*)exec_file}, {"execvpe", (void*)exec_search}, {"fexecve", (void*)exec_descriptor},
    {"execv", (void*)exec_vector<exec_file>}, {"execvp", (void*)exec_vector<exec_search>},
    {"execl", (void*)exec_list<exec_file, false>}, {"execle", (void*)exec_list<exec_file, true>},
    {"execlp", (void*)exec_list<exec_search, false>},
    {"sigaction", (void*)set_action}, {"signal", (void*)set_handler},
};

void redirect_slot(void** slot, const char* name)
{
    for (const auto& replacement : REPLACEMENTS) {
        if (*name != *replacement.name || strcmp(name, replacement.name) || *slot == replacement.function) continue;
        const uintptr_t page = reinterpret_cast<uintptr_t>(slot) & -uintptr_t(getpagesize());
        if (!mprotect(reinterpret_cast<void*>(page), 1, PROT_READ | PROT_WRITE)) *slot = replacement.function;
    }
}

// Rewrites the global offset table of one shared object. Python's executable and this library keep the originals.
int redirect_imports(dl_phdr_info* module, size_t, void*)
{
    const ElfW(Dyn)* dynamic = nullptr;
    for (int index = 0; index < module->dlpi_phnum; ++index) {
        const auto& segment = module->dlpi_phdr[index];
        if (segment.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<ElfW(Dyn)*>(module->dlpi_addr + segment.p_vaddr);
    }
    if (!*module->dlpi_name || !dynamic || dynamic == _DYNAMIC) return 0;
    uintptr_t values[DT_NUM] = {};
    for (; dynamic->d_tag; ++dynamic) {
        if (dynamic->d_tag < DT_NUM) values[dynamic->d_tag] = dynamic->d_un.d_ptr;
    }
    const int tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (const auto& [address_tag, size_tag] : tables) {
        if (values[address_tag] < module->dlpi_addr) continue;  // absent, or not relocated as in the vDSO
        const auto relocations = reinterpret_cast<const ElfW(Rela)*>(values[address_tag]);
        for (size_t index = 0; index < values[size_tag] / sizeof *relocations; ++index) {
            const auto& relocation = relocations[index];
            const auto& symbol = reinterpret_cast<const ElfW(Sym)*>(values[DT_SYMTAB])[ELF64_R_SYM(relocation.r_info)];
            if (!symbol.st_name || symbol.st_shndx != SHN_UNDEF) continue;
            const auto name = reinterpret_cast<const char*>(values[DT_STRTAB] + symbol.st_name);
            redirect_slot(reinterpret_cast<void**>(module->dlpi_addr + relocation.r_offset), name);
        }
    }
    return 0;
}

} // namespace

// Both strings must stay valid until the process ends.
EXPORT void ascsim_set_program_paths(const char* executable, const char* image) { executable_path = executable, image_path = image; }

// The C library's start files call this profiling hook in each shared object, after relocation and before its constructors.
EXPORT void __gmon_start__()
{
    if (executable_path) dl_iterate_phdr(redirect_imports, nullptr);
}

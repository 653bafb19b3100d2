#include "introspection/call_site.hpp"

#include <backtrace.h>
#include <cxxabi.h>
#include <link.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/core/function_ref.hpp"
#include "base/core/text.hpp"
#include "introspection/text_format.hpp"

namespace weir::introspection {
namespace {

constexpr int offset_bits = 32;

std::string_view file_name(const char* path) {
    const std::string_view whole = path != nullptr ? path : "";
    return whole.substr(whole.rfind('/') + 1);
}

/// One segment of machine code of a loaded file.
struct CodeSegment {
    std::string_view name;
    std::uintptr_t base;
    std::uintptr_t start;
    std::uintptr_t bytes;

    [[nodiscard]] bool contains(std::uintptr_t address) const { return address - start < bytes; }

    /// The upper bits of this segment's call sites. They are never all zero.
    [[nodiscard]] CallSite id_bits() const {
        constexpr CallSite id_count = (CallSite{1} << (call_site_bits - offset_bits)) - 1;
        return ((std::hash<std::string_view>()(name) + bytes) % id_count + 1) << offset_bits;
    }

    [[nodiscard]] bool is_mpi() const {
        return contains(reinterpret_cast<std::uintptr_t>(&find_call_site)) || name.starts_with("libmpifort") ||
               name.starts_with("libmpicxx") || name.starts_with("libmpich");
    }
};

std::optional<CodeSegment> find_code(FunctionRef<bool(const CodeSegment&)> wanted) {
    struct Search {
        FunctionRef<bool(const CodeSegment&)> wanted;
        std::optional<CodeSegment> found;
    } search{wanted};
    const auto visit_file = [](dl_phdr_info* file, std::size_t /*size*/, void* data) {
        auto& search = *static_cast<Search*>(data);
        // The program itself is listed with no name.
        const char* path =
            *file->dlpi_name != '\0' ? file->dlpi_name : reinterpret_cast<const char*>(getauxval(AT_EXECFN));
        for (int index = 0; index < file->dlpi_phnum && !search.found; ++index) {
            const auto& segment = file->dlpi_phdr[index];
            if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
            const CodeSegment code{file_name(path), file->dlpi_addr, file->dlpi_addr + segment.p_vaddr,
                                   segment.p_memsz};
            if (search.wanted(code)) search.found = code;
        }
        return search.found ? 1 : 0;
    };
    dl_iterate_phdr(visit_file, &search);
    return search.found;
}

/// The demangled name, without a C++ function's parameters.
std::string function_name(const char* symbol) {
    const bool mangled = std::string_view(symbol).starts_with("_Z");
    const std::unique_ptr<char, void (*)(void*)> plain(
        mangled ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr, std::free);
    const std::string_view name = plain ? plain.get() : symbol;
    const std::size_t parameters = name.rfind('(', name.find(')', name.rfind("::") + 1));
    return std::string(name.substr(0, parameters == 0 ? name.size() : parameters));
}

struct SourceLocation {
    const char* function = nullptr;
    const char* file = nullptr;
    int line = 0;
};

/// While this is set, the file at that base is the only one that the thread's dl_iterate_phdr lists.
thread_local std::optional<std::uintptr_t> only_file;

/// Looks up an address with libbacktrace. Members for which the file has no information keep their defaults.
SourceLocation source_of(const CodeSegment& code, std::uintptr_t offset) {
    // Never destroyed, since programs call MPI from their exit handlers.
    static auto& states = *new std::map<std::uintptr_t, backtrace_state*>;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    const auto ignore_error = [](void* /*data*/, const char* /*message*/, int /*number*/) {};
    backtrace_state*& state = states[code.base];
    if (state == nullptr) state = backtrace_create_state(nullptr, /*threaded=*/0, ignore_error, nullptr);
    SourceLocation source;
    if (state == nullptr) return source;
    const auto on_line = [](void* data, std::uintptr_t /*address*/, const char* file, int line, const char* function) {
        *static_cast<SourceLocation*>(data) = {function, file, line};
        return file_name(file) == "mpicxx.h" ? 0 : 1;
    };
    const auto on_symbol = [](void* data, std::uintptr_t /*address*/, const char* name, std::uintptr_t /*start*/,
                              std::uintptr_t /*size*/) { static_cast<SourceLocation*>(data)->function = name; };
    only_file = code.base;
    backtrace_pcinfo(state, code.base + offset, on_line, ignore_error, &source);
    if (source.function == nullptr) backtrace_syminfo(state, code.base + offset, on_symbol, ignore_error, &source);
    only_file.reset();
    return source;
}

}  // namespace

// libbacktrace reads the debug information of every file that dl_iterate_phdr lists, and the C library's alone takes 70
// ms and 20 MB in each rank. So the linker's --wrap redirects dl_iterate_phdr to a filter. The wrapper is exported: the
// linker rejects a hidden one if a shared library, such as ThreadSanitizer's, calls dl_iterate_phdr too.
using FileVisitor = int (*)(dl_phdr_info*, std::size_t, void*);
int list_all_files(FileVisitor visit, void* data) asm("__real_dl_iterate_phdr");
[[gnu::used, gnu::visibility("default")]] int list_files(FileVisitor visit, void* data) asm("__wrap_dl_iterate_phdr");

int list_files(FileVisitor visit, void* data) {
    std::pair visitor(visit, data);
    const auto filter = [](dl_phdr_info* file, std::size_t size, void* erased) {
        const auto [visit, data] = *static_cast<decltype(visitor)*>(erased);
        return file->dlpi_addr == only_file.value_or(file->dlpi_addr) ? visit(file, size, data) : 0;
    };
    return list_all_files(filter, &visitor);
}

CallSite find_call_site() noexcept {
    struct Search {
        std::optional<CodeSegment> code;
        CallSite call_site = no_call_site;
    } search;
    const auto on_frame = [](_Unwind_Context* frame, void* data) {
        auto& [code, call_site] = *static_cast<Search*>(data);
        // The frame holds a return address, which lies just past the call instruction.
        const std::uintptr_t address = _Unwind_GetIP(frame) - 1;
        if (code && code->contains(address)) return _URC_NO_REASON;
        code = find_code([&](const CodeSegment& each) { return each.contains(address); });
        if (code && code->is_mpi()) return _URC_NO_REASON;
        if (code && (address - code->base) >> offset_bits == 0) call_site = code->id_bits() | (address - code->base);
        return _URC_END_OF_STACK;
    };
    _Unwind_Backtrace(on_frame, &search);
    return search.call_site;
}

std::string call_site_text(CallSite call_site) {
    if (call_site == no_call_site) return "an unknown place";
    const auto offset = static_cast<std::uint32_t>(call_site);
    const std::optional<CodeSegment> code = find_code([&](const CodeSegment& each) {
        return each.contains(each.base + offset) && (each.id_bits() | offset) == call_site;
    });
    if (!code) return "a place in another program";
    const SourceLocation source = source_of(*code, offset);
    const std::string line = source.file != nullptr ? text("{}:{}", file_name(source.file), source.line)
                                                    : text("{}+{:#x}", code->name, offset);
    return printable(source.function != nullptr ? text("{} ({})", function_name(source.function), line) : line);
}

}  // namespace weir::introspection

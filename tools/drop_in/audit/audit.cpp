// The drop-in's audit module for the dynamic loader (see rtld-audit(7)). Whenever a process asks for the library of an
// MPI with MPICH's ABI or the standard's, by any name or path, the module substitutes Weir's, ahead of any RPATH.
//
// Under any audit module, glibc lays out thread-local storage before it has loaded the program's libraries. Their
// variables then come from malloc at first use, which recurses if malloc itself uses them, and initial-exec variables
// may find no space. So a process that starts with such a library is restarted without this module (restart.cpp), once
// its libraries are known and before any of their code has run.

#include "drop_in/audit/audit_state.hpp"
#include "drop_in/elf_reader.hpp"
#include "drop_in/library_search.hpp"
#include "drop_in/own_process.hpp"

namespace weir::drop_in {
namespace {

/// Detects when the loader has mapped the last library that the program starts with. The loader itself reports this
/// only after relocation, which may fail for want of thread-local storage, or call malloc.
class DependencyTracker {
public:
    /// Notes a name that the loader will not look for again.
    void note_known(const char* name) {
        if (name != nullptr) known_.add(name);
    }

    [[nodiscard]] bool are_all_mapped(AuditState& state) {
        if (object_ == nullptr) object_ = state.program;
        for (;; object_ = object_->l_next, entry_ = 0) {
            for (; object_->l_ld != nullptr && object_->l_ld[entry_].d_tag != DT_NULL; ++entry_) {
                const Elf64_Dyn& entry = object_->l_ld[entry_];
                if (entry.d_tag == DT_NEEDED && !is_mapped(state, string_of(*object_, entry))) return false;
            }
            if (object_->l_next == nullptr) return true;
        }
    }

private:
    bool is_mapped(AuditState& state, const char* name) const {
        const int index = library_index(name);
        return (index >= 0 && !state.chosen[index].is_empty()) || known_.contains(name);
    }

    NameSet known_;
    /// Every DT_NEEDED before this entry of this object is mapped.
    const link_map* object_;
    int entry_;
};

AuditState state;
DependencyTracker dependencies;
bool may_restart = false;
bool needs_restart = false;

/// Whether a library's thread-local storage forces a restart. glibc reserves its own, and no malloc touches Weir's.
bool has_foreign_tls(const link_map& library) {
    const char* file = base_name(library.l_name);
    if (skip_prefix(file, "libc.so") != nullptr || is_chosen(state, library)) return false;
    return ElfReader(library.l_name).has_thread_local_storage();
}

void finish_startup() {
    if (may_restart && needs_restart) {
        restart(state);
        warn(
            "this process cannot be executed afresh, so it runs under the loader's audit module\n"
            "  try:   if it crashes in malloc or lacks thread-local storage, give mpiexec -no-drop-in\n");
    }
    may_restart = false;
}

void note_mapped(const link_map& object) {
    if (state.program == nullptr) state.program = &object;
    if (!may_restart) return;
    dependencies.note_known(string_of(object, DT_SONAME));
    needs_restart = needs_restart || has_foreign_tls(object);
    if (needs_restart && dependencies.are_all_mapped(state)) finish_startup();
}

const char* substitute(const link_map& object, const char* wanted) {
    const int index = library_index(wanted);
    if (index < 0 || state.folder.is_empty()) return wanted;
    static Path found;
    if (choose_library(state.folder.c_str(), requester_of(object), wanted, found) == LibraryKind::no_mpi) return wanted;
    // The first choice stands, so that no process gets two copies.
    Path& chosen = state.chosen[index];
    if (chosen.is_empty()) chosen.add(found.c_str());
    return chosen.c_str();
}

/// glibc passes constructors the arguments of main.
[[gnu::constructor]] void start_module(int /*count*/, char** arguments, char** environment) {
    state.arguments = arguments;
    state.environment = environment;
    find_own_folder(environment, state.folder);
    init_search(environment);
    // For ldd, the loader only lists the libraries.
    may_restart = !state.folder.is_empty() && env_value("LD_TRACE_LOADED_OBJECTS", environment) == nullptr;
}

}  // namespace
}  // namespace weir::drop_in

#pragma GCC visibility push(default)
extern "C" {

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

/// A cookie is the address of its object's link_map, unless la_objopen changes it.
char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
    using namespace weir::drop_in;
    if (flag != LA_SER_ORIG) return const_cast<char*>(name);
    if (may_restart) dependencies.note_known(name);
    return const_cast<char*>(substitute(*reinterpret_cast<const link_map*>(*cookie), name));
}

unsigned la_objopen(link_map* object, Lmid_t name_space, uintptr_t* /*cookie*/) {
    if (name_space == LM_ID_BASE) weir::drop_in::note_mapped(*object);
    return 0;  // No calls are audited, so none is slowed.
}

void la_activity(uintptr_t* cookie, unsigned activity) {
    using namespace weir::drop_in;
    if (activity == LA_ACT_CONSISTENT && *cookie == reinterpret_cast<uintptr_t>(state.program)) finish_startup();
}
}
#pragma GCC visibility pop

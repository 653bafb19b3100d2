#include "drop_in/preload/dependency_walk.hpp"

#include "drop_in/elf_reader.hpp"
#include "drop_in/own_process.hpp"

namespace weir::drop_in {
namespace {

/// Runs a search, which reads the loaded objects, inside dl_iterate_phdr, where no other thread can unload them.
template <class Action>
void with_objects_locked(Action action) {
    const auto once = [](dl_phdr_info* /*object*/, std::size_t /*size*/, void* data) {
        (*static_cast<Action*>(data))();
        return 1;
    };
    dl_iterate_phdr(once, &action);
}

}  // namespace

DlopenRequest DependencyWalk::prepare(const char* own_folder, const link_map& caller, DlopenRequest request) {
    own_folder_ = own_folder;
    name_space_ = request.name_space;
    if (name_space_ == LM_ID_BASE) dl_iterate_phdr(note_loaded, this);
    // The caller's search paths lead to the file, but the file's dependencies inherit only the program's.
    const bool is_replaced = visit(requester_of(caller), requester_of(*_r_debug.r_map), request.file, 0);
    if (has_loaded_binding_ && name_space_ == LM_ID_BASE) promote_profilers();
    return {name_space_, is_replaced ? mpi_libraries[library_index(request.file)].soname : request.file};
}

int DependencyWalk::note_loaded(dl_phdr_info* object, std::size_t /*size*/, void* walk) {
    auto& self = *static_cast<DependencyWalk*>(walk);
    self.seen_.add(base_name(object->dlpi_name));
    const int index = library_index(object->dlpi_name);
    if (index >= 0 && !self.is_loaded_[index]) self.is_loaded_[index] = is_mpi(object->dlpi_name);
    return 0;
}

bool DependencyWalk::visit(const Requester& requester, const Requester& parent, const char* name, int depth) {
    if (depth == max_depth) return false;
    if (library_index(name) >= 0) return visit_mpi(requester, parent, name, depth);
    if (!seen_.add(name)) return false;
    Path& file = levels_[depth].file;
    bool is_found = false;
    with_objects_locked([&] { is_found = find_library(requester, name, file); });
    if (is_found || find_in_cache(name, file)) {
        files_.add(files_.is_empty() ? "" : ":").add(file.c_str());
        visit_needed(parent, depth);
    }
    return false;
}

bool DependencyWalk::visit_mpi(const Requester& requester, const Requester& parent, const char* name, int depth) {
    const int index = library_index(name);
    const MpiLibrary& library = mpi_libraries[index];
    Path& file = levels_[depth].file;
    LibraryKind kind = LibraryKind::weir;
    with_objects_locked([&] { kind = choose_library(own_folder_, requester, name, file); });
    if (kind == LibraryKind::no_mpi) {
        if (seen_.add(name)) visit_needed(parent, depth);
        return false;
    }
    if (!is_loaded_[index]) {
        visit_needed(parent, depth);
        // Loaded alone, a binding would not see profilers, and the first library of a namespace would precede them.
        const bool order_matters = library.is_binding || name_space_ != LM_ID_BASE;
        if ((kind == LibraryKind::weir && order_matters) || load(file.c_str(), RTLD_LOCAL) == nullptr) return false;
        is_loaded_[index] = true;
        has_loaded_binding_ = has_loaded_binding_ || library.is_binding;
    }
    for (const char* alias : library.aliases) {
        if (alias != nullptr && equal(name, alias)) load(own_file(own_folder_, alias, file), RTLD_LOCAL);
    }
    return true;
}

void DependencyWalk::visit_needed(const Requester& parent, int depth) {
    Level& level = levels_[depth];
    ElfReader file(level.file.c_str());
    const auto string_of = [&file](Elf64_Sxword tag, Path& string) {
        std::size_t first = 0;
        return file.read_string(tag, first, string) ? string.c_str() : nullptr;
    };
    const Requester self{level.file.c_str(), string_of(DT_RPATH, level.rpath), string_of(DT_RUNPATH, level.run_path),
                         &parent, nullptr};
    for (std::size_t next = 0; file.read_string(DT_NEEDED, next, level.needed);) {
        visit(self, self, level.needed.c_str(), depth + 1);
    }
}

/// A binding that was loaded alone looks for MPI's functions in the global scope, and then in libmpi.
void DependencyWalk::promote_profilers() {
    any_entry(files_.c_str(), [this](const char* start, const char* end) {
        const char* path = levels_->file.clear().add(start, end).c_str();
        void* handle = ElfReader(path).has_name_with({"PMPI_"}) ? load(path, RTLD_LOCAL) : nullptr;
        link_map* object = nullptr;
        if (handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) == 0 &&
            defines_mpi(*object)) {
            load(path, RTLD_GLOBAL);
        }
        return false;
    });
}

void* DependencyWalk::load(const char* file, int mode) {
    if (name_space_ == LM_ID_BASE) return next_dlopen()(file, RTLD_LAZY | mode);
    void* handle = next_dlmopen()(name_space_, file, RTLD_LAZY | mode);
    return handle != nullptr && dlinfo(handle, RTLD_DI_LMID, &name_space_) == 0 ? handle : nullptr;
}

}  // namespace weir::drop_in

#include "bindings/calls/rma/window_calls.hpp"

#include "bindings/calls/comm/attribute_calls.hpp"
#include "comm/info/startup_info.hpp"

namespace weir::calls {
namespace {

int flavor_constant(Flavor flavor) {
    switch (flavor) {
        case Flavor::created: return MPI_WIN_FLAVOR_CREATE;
        case Flavor::allocated: return MPI_WIN_FLAVOR_ALLOCATE;
        case Flavor::shared: return MPI_WIN_FLAVOR_SHARED;
        default: return MPI_WIN_FLAVOR_DYNAMIC;
    }
}

}  // namespace

Ref<rma::Window> make_window(comm::Communicator& comm, const rma::WindowSpec& spec) {
    auto window = make_ref<rma::Window>(comm, spec);
    skip_running_check = false;
    set_window_attributes(*window, window->base(), spec.size, spec.displacement_unit, flavor_constant(spec.flavor),
                          MPI_WIN_UNIFIED);
    return window;
}

void free_window(HandleSlot<rma::Window>& slot) {
    slot->require_idle();
    delete_attributes(*slot);
    slot->close();
    slot.free();
}

std::string_view window_name(MPI_Win handle) {
    if (handle == MPI_WIN_NULL) return "MPI_WIN_NULL";
    return object_of<rma::Window>(handle, "win").name;
}

void rename_window(rma::Window& window, std::string_view name) { window.rename(stored_name(name)); }

Ref<comm::Info> window_info(const rma::Window& window) {
    Ref<comm::Info> info = window.hints.to_info();
    const Ref<comm::Info> inherited = window.communicator().hints.to_info(window.communicator().session.get());
    if (const std::string* kinds = inherited->find(comm::memory_kinds_key)) info->set(comm::memory_kinds_key, *kinds);
    return info;
}

void fail_target_rank(int rank, const rma::Window& window) {
    fail(ErrorClass::rank, "the target is {}, and the window's ranks go from 0 to {}", rank,
         window.communicator().size() - 1);
}

bool has_assertion(int assertions, int mode) {
    constexpr int known =
        MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    if ((assertions & ~known) != 0) {
        fail(ErrorClass::assert_, "assert is {}, which is neither 0 nor made of the MPI_MODE_NO constants", assertions);
    }
    return (assertions & mode) != 0;
}

void lock_window(rma::Window& window, int lock_type, int rank, int assertions) {
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) {
        fail(ErrorClass::locktype, "lock_type is {}, and must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", lock_type);
    }
    const bool unchecked = has_assertion(assertions, MPI_MODE_NOCHECK);
    const rma::LockType type = lock_type == MPI_LOCK_SHARED ? rma::LockType::shared : rma::LockType::exclusive;
    if (target_in(window, rank)) window.lock(rank, type, unchecked);
}

}  // namespace weir::calls

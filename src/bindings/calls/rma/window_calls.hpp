#pragma once

// Making, naming, locking and freeing windows.

#include "bindings/arguments.hpp"
#include "rma/window.hpp"

namespace weir::calls {

using rma::Flavor;

Ref<rma::Window> make_window(comm::Communicator& comm, const rma::WindowSpec& spec);
void free_window(HandleSlot<rma::Window>& slot);

std::string_view window_name(MPI_Win handle);
void rename_window(rma::Window& window, std::string_view name);
Ref<comm::Info> window_info(const rma::Window& window);

[[noreturn, gnu::cold]] void fail_target_rank(int rank, const rma::Window& window);

/// Checks a target rank. Empty for MPI_PROC_NULL.
inline std::optional<int> target_in(const rma::Window& window, int rank) {
    if (is_peer_rank(rank, window.communicator())) [[likely]]
        return rank;
    if (rank != MPI_PROC_NULL) fail_target_rank(rank, window);
    return std::nullopt;
}

/// Checks `assertions`, and returns whether they include `mode`.
bool has_assertion(int assertions, int mode);

void lock_window(rma::Window& window, int lock_type, int rank, int assertions);

}  // namespace weir::calls

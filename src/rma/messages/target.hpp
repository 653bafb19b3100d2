#pragma once

#include <map>

#include "rma/locks/lock_manager.hpp"
#include "rma/memory/exposed_regions.hpp"

namespace weir::rma {

/// This rank as the target of distant ranks, whose orders it carries out as a near rank would.
class Target {
public:
    /// The communicator, the board, the locks and the regions outlive it.
    Target(const comm::Communicator& comm, const LockTable& lock_table, LockManager& locks, std::byte* base,
           const ExposedRegions& regions);
    Target(const Target&) = delete;
    Target& operator=(const Target&) = delete;
    ~Target();

    /// Carries out the orders of one message. Throws for any that no origin would send.
    void serve(std::span<const std::byte> batch);

    /// For MPI_Win_post, and for the calls that end its epoch.
    void expect_completion(int origin) { count_completions(origin, 1); }
    [[nodiscard]] bool all_completed() const { return awaited_origins_ == 0; }
    [[nodiscard]] std::optional<int> awaited_origin() const;

private:
    void serve(const OpMessage& op);
    void serve_transfer(const OpMessage& op);
    void drop_out_of_range(const wire::OpHeader& header, const datatype::Stride& stride);
    void update(const OpMessage& op, const Buffer& memory) const;
    void compare_and_swap(const wire::OpHeader& header, const Buffer& memory, std::span<const std::byte> data) const;
    void count_completions(int origin, int more);
    void acknowledge(const wire::OpHeader& header);

    const comm::Communicator& comm_;
    const LockTable& lock_table_;
    LockManager& locks_;
    std::byte* base_;
    const ExposedRegions& regions_;
    /// These two hold at most one entry for each origin.
    std::map<int, wire::Fault> faults_;
    /// Negative for one that came before MPI_Win_post, which a careless MPI_MODE_NOCHECK allows.
    std::map<int, int> completions_due_;
    int awaited_origins_ = 0;
};

}  // namespace weir::rma

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "comm/group.hpp"
#include "rma/locks/target_lock.hpp"

namespace weir::rma {

/// This rank's open epochs on a window. The methods throw MPI_ERR_RMA_SYNC for a call that the open epochs forbid.
class Epochs {
public:
    /// The type of lock that an epoch takes. Empty under MPI_MODE_NOCHECK.
    using HeldLock = std::optional<LockType>;

    void check_access(int rank) {
        if (access_ != AccessState::all_locked && access_ != AccessState::fenced && !is_target(rank)) [[unlikely]]
            open_after_fence(rank);
    }
    void require_passive() const {
        if (access_ != AccessState::all_locked && access_ != AccessState::locked) fail_without_lock();
    }
    void require_none() const;

    void fence(bool opens_another);

    void start(const std::vector<int>& ranks);
    /// Returns the ranks that were passed to `start`.
    [[nodiscard]] std::vector<int> complete();
    void post();
    void require_posted() const;
    void end_exposure() { exposed_ = false; }

    void lock(int rank, HeldLock held_lock);
    /// Records that the lock which `lock` asked for has been granted.
    void acquired(int rank) { targets_[rank].acquired = true; }
    [[nodiscard]] HeldLock unlock(int rank);
    void lock_all();
    void acquired_all() { holds_all_ = true; }
    /// Returns whether the epoch held the lock, which it does not under MPI_MODE_NOCHECK.
    [[nodiscard]] bool unlock_all();

    /// The locks and epochs that may keep other ranks waiting, as in "an exclusive lock on rank 1". May be empty.
    [[nodiscard]] std::string describe(comm::Group& group) const;

private:
    enum class AccessState : std::uint8_t {
        none,
        /// A fence opens an epoch only if an operation follows it.
        after_fence,
        fenced,
        started,
        locked,
        all_locked,
    };

    struct TargetEpoch {
        /// Whether MPI_Win_start or MPI_Win_lock has opened an epoch to this rank.
        bool in_epoch = false;
        bool acquired = false;
        HeldLock held_lock;
    };

    [[nodiscard]] bool is_target(int rank) const { return rank < std::ssize(targets_) && targets_[rank].in_epoch; }
    void add_target(int rank, HeldLock held_lock);
    void open_after_fence(int rank);
    void require_no_access() const;
    void require_unexposed() const;
    [[noreturn, gnu::cold]] static void fail_without_lock();

    AccessState access_ = AccessState::none;
    bool exposed_ = false;
    bool holds_all_ = false;
    int locked_ranks_ = 0;
    /// Indexed by rank, up to the highest rank that has ever been a target.
    std::vector<TargetEpoch> targets_;
    std::vector<int> started_;
};

}  // namespace weir::rma

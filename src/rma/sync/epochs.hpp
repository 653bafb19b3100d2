#pragma once

#include <optional>
#include <string>
#include <vector>

#include "comm/group.hpp"
#include "rma/locks/target_lock.hpp"

namespace weir::rma {

/// Which epochs this rank has open on a window. Every member throws MPI_ERR_RMA_SYNC for a call that they forbid.
class Epochs {
public:
    /// The lock that was taken. There is none under MPI_MODE_NOCHECK.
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
    /// Gives the ranks of `start`.
    [[nodiscard]] std::vector<int> complete();
    void post();
    void require_posted() const;
    void end_exposure() { exposed_ = false; }

    void lock(int rank, HeldLock held_lock);
    /// The lock that `lock` asked for is this rank's now.
    void acquired(int rank) { targets_[rank].acquired = true; }
    [[nodiscard]] HeldLock unlock(int rank);
    void lock_all();
    void acquired_all() { holds_all_ = true; }
    /// False under MPI_MODE_NOCHECK.
    [[nodiscard]] bool unlock_all();

    /// What of this may keep other ranks waiting, as in "an exclusive lock on rank 1". It may be empty.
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
        /// By MPI_Win_start or MPI_Win_lock.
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
    /// By rank, up to the highest that was ever chosen.
    std::vector<TargetEpoch> targets_;
    std::vector<int> started_;
};

}  // namespace weir::rma

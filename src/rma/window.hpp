#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "comm/communicator.hpp"
#include "rma/memory/atomic_update.hpp"
#include "rma/memory/exposed_regions.hpp"
#include "rma/memory/window_memory.hpp"
#include "rma/sync/epochs.hpp"
#include "rma/sync/pscw.hpp"
#include "rma/window_hints.hpp"

namespace weir::rma {

class RmaRequest;
class LockManager;
class Origin;
class Target;

/// The data that an operation concerns on its target, as the program names it. The type is committed.
struct TargetAccess {
    int rank;
    Count displacement;
    Count count;
    const datatype::Datatype* type;
};

/// Memory that the ranks of a group expose to each other. A rank operates on the near parts itself, and sends orders to
/// the ranks of the distant ones. Either way the locks and the guard on the board decide. Ranks in arguments are valid.
class Window : public RefCounted {
public:
    /// Collective, and it fails on all ranks or on none.
    Window(comm::Communicator& parent, const WindowSpec& spec);
    ~Window() override;

    /// Throws if an epoch is open.
    void require_idle() const { epochs_.require_none(); }
    /// Collective. Only the destructor may follow.
    void close();

    /// The window's private copy of the communicator that it was made over.
    [[nodiscard]] comm::Communicator& communicator() const { return *comm_; }
    [[nodiscard]] void* base() const { return memory_->part(comm_->rank()).base; }
    /// The part of a rank, or else the first that holds anything. It is empty if this process cannot load from it.
    [[nodiscard]] WindowPart shared_query(std::optional<int> rank);
    void attach(const void* base, Count size);
    void detach(const void* base);
    void rename(std::string_view new_name);

    // The operations, from window_operations.hpp. A `request` is told of what still needs the origin's buffers.
    inline void put(const Buffer& data, const TargetAccess& access, RmaRequest* request);
    inline void get(const Buffer& result, const TargetAccess& access, RmaRequest* request);
    /// `operand` is null exactly for MPI_NO_OP, and `result` if nothing is fetched.
    inline void accumulate(const Buffer* operand, const Buffer* result, const TargetAccess& access,
                           const datatype::Operation& operation, RmaRequest* request);
    void compare_and_swap(const CompareSwap& swap, const TargetAccess& access);

    // Active targets. `no_check` is MPI_MODE_NOCHECK.
    void fence(bool opens_another);
    void post(comm::Group& origins, bool no_check);
    void start(comm::Group& targets, bool no_check);
    void complete();
    void wait();
    [[nodiscard]] bool test();

    // Passive targets. Without a rank, each concerns all.
    void lock(int rank, LockType type, bool no_check);
    void unlock(int rank);
    void lock_all(bool no_check);
    void unlock_all();
    void flush(std::optional<int> rank) {
        epochs_.require_passive();
        if (origin_) return finish_sync(finish_operations(rank));
        std::atomic_thread_fence(std::memory_order_seq_cst);
        progress_if_due();
    }
    void flush_local(std::optional<int> rank);
    void sync();

    /// For calls that did not have to wait, in loops of which a program may wait for others.
    void progress_if_due() {
        if (++calls_without_wait_ % calls_per_poll == 0) make_progress();
    }

    /// For the standstill report: what this rank holds that others may wait for. It may be empty.
    [[nodiscard]] std::string open_epochs() const { return epochs_.describe(comm_->group()); }

private:
    /// Making progress costs more than an operation on a near part.
    static constexpr unsigned calls_per_poll = 64;

    /// Checks the epoch and the range. The base is an address in a near part, and an offset in a distant one.
    [[nodiscard]] inline Buffer locate(const TargetAccess& access, const WindowPart& part);
    [[nodiscard]] Buffer locate_slow(const TargetAccess& access) const;
    void require_attached(const Buffer& target) const;
    void put_general(const Buffer& data, int rank, const Buffer& target, RmaRequest* request);
    void get_general(const Buffer& result, int rank, const Buffer& target, RmaRequest* request);
    void accumulate_general(const Buffer* operand, const Buffer* result, int rank, const Buffer& target,
                            const datatype::Operation& operation, RmaRequest* request);
    void update(int rank, const Update& update, const Buffer& target, Count from, Count to, RmaRequest* request);

    [[nodiscard]] std::vector<int> ranks_of(comm::Group& group) const;
    [[nodiscard]] bool exposure_ended();
    [[nodiscard]] std::string describe_exposure() const;
    /// Completes the operations so far at their targets. True if that took a wait.
    bool finish_operations(std::optional<int> rank);
    void finish_sync(bool waited);
    void make_progress();
    void require_dynamic() const;

    Ref<comm::Communicator> comm_;
    Flavor flavor_;
    /// Whether an operation has changed any memory since the last look.
    bool wrote_ = false;
    unsigned calls_without_wait_ = 0;
    unsigned polls_after_writes_ = 0;
    Epochs epochs_;
    std::optional<WindowMemory> memory_;
    ExposedRegions regions_;
    /// The origin and the target are null if all parts are near.
    std::unique_ptr<Origin> origin_;
    std::unique_ptr<LockManager> locks_;
    std::unique_ptr<Target> target_;
    /// What MPI_Win_wait waits for, but for the distant origins.
    PscwSignals exposure_;

public:
    std::string name;
    Ref<const comm::ErrorHandler> error_handler;
    comm::Attributes attributes;
    WindowHints hints;
};

}  // namespace weir::rma

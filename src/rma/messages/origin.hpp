#pragma once

#include <unordered_map>

#include "rma/messages/op_encoder.hpp"
#include "rma/messages/pending_batch.hpp"

namespace weir::rma {

/// The origin side of a window: turns operations on remote parts into op messages, and tracks their completion.
/// The base of a `target` buffer is an offset from the base of the target rank's part.
///
/// Ops that need no reply are batched, so that many share a p2p message. A batch is sent with the next op that needs a
/// reply, when the batch is full, or when the engine next makes progress.
class Origin final : p2p::Task {
public:
    /// `comm` must outlive the origin. In a `dynamic` window only the target can tell whether an access is in range.
    Origin(const comm::Communicator& comm, bool dynamic) : comm_(comm), dynamic_(dynamic) {
        PendingBatch::quota.bind(comm.engine().budget());
    }
    Origin(const Origin&) = delete;
    Origin& operator=(const Origin&) = delete;
    ~Origin() { comm_.engine().unschedule(*this); }

    void put(int rank, const Buffer& data, const Buffer& target, RmaRequest* request);
    void get(int rank, const Buffer& result, const Buffer& target, RmaRequest* request);
    void update(int rank, const Update& update, const Buffer& target, Count from, Count to, RmaRequest* request);
    void compare_and_swap(int rank, const CompareSwap& swap, const Buffer& target);

    /// Completes the operations issued so far, then releases the lock on a rank that does not share this lock table.
    void unlock(int rank);
    /// Ends an epoch of MPI_Win_start.
    void complete(std::span<const int> ranks);

    /// Waits until the operations issued so far, to one rank or to all, reach `stage`. Returns whether it had to wait.
    bool flush(int rank, PendingOps::Stage stage);
    bool flush_all(PendingOps::Stage stage);

    /// Throws the first range error that a target has reported, and forgets it.
    void report_range_error() {
        if (range_error_) std::exchange(range_error_, std::nullopt)->raise();
    }

private:
    struct TargetState {
        int rank = 0;
        PendingOps pending;
        ListLinks<TargetState> unconfirmed_links;
    };

    [[nodiscard]] TargetState& state_of(int rank);

    /// Starts an op message, in a new batch if the current one lacks `free_bytes`. Nothing may wait until `finish`.
    [[nodiscard]] OpEncoder begin(TargetState& state, wire::OpKind kind, Count free_bytes);
    /// Waits until the op quota has room for one more operation, then calls `begin`.
    [[nodiscard]] OpEncoder begin_operation(TargetState& state, wire::OpKind kind, Count free_bytes);
    void finish(TargetState& state, OpEncoder& encoder, BatchExtras extras);
    void send_control(TargetState& state, wire::OpKind kind, bool acknowledged);
    void send_batch(const BatchExtras& extras = {});
    void run() noexcept override;

    [[nodiscard]] std::string describe_oldest(const PendingOps::Entries& entries, const char* if_empty) const;
    bool wait(const PendingOps& pending, PendingOps::Stage stage) const;

    const comm::Communicator& comm_;
    bool dynamic_;
    OpBatch batch_;
    /// The target of `batch_`. Null while the batch is empty.
    TargetState* batch_target_ = nullptr;
    /// The serial number of the latest PendingBatch.
    std::uint64_t serial_ = 0;
    PendingOps pending_;
    std::unordered_map<int, TargetState> targets_;
    /// The targets with unacknowledged ops and no reply outstanding. A flush must ask these targets for a reply.
    IntrusiveList<TargetState, &TargetState::unconfirmed_links> unconfirmed_;
    std::optional<RangeError> range_error_;
};

}  // namespace weir::rma

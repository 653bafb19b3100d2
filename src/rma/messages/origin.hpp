#pragma once

#include <unordered_map>

#include "rma/messages/op_encoder.hpp"
#include "rma/messages/pending_batch.hpp"

namespace weir::rma {

/// This rank as the origin of operations on the distant parts of a window, which it reaches by orders.
/// The base of a target's buffer is its distance from the base of that rank's window.
///
/// Orders that want no reply are held back, so that many share a message. They go with the next order that wants one,
/// when the batch is full, or when the engine next makes progress.
class Origin final : p2p::Task {
public:
    /// The communicator outlives it. In a `dynamic` window only the target can tell whether an access is in range.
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

    /// Releases the lock on a rank that is not on the board, after the operations so far.
    void unlock(int rank);
    /// Ends an epoch of MPI_Win_start.
    void complete(std::span<const int> ranks);

    /// Waits until the operations so far, to one rank or to all, have reached the stage. True if that took a wait.
    bool flush(int rank, PendingOps::Stage stage);
    bool flush_all(PendingOps::Stage stage);

    /// Throws, once, if a target has refused an operation.
    void report_range_error() {
        if (range_error_) std::exchange(range_error_, std::nullopt)->raise();
    }

private:
    /// What is known of a rank that has been a target.
    struct TargetState {
        int rank = 0;
        PendingOps pending;
        ListLinks<TargetState> unconfirmed_links;
    };

    [[nodiscard]] TargetState& state_of(int rank);

    /// Starts an order in a batch that has `room` bytes, or is empty. Nothing may wait until `finish`.
    [[nodiscard]] OpEncoder begin(TargetState& state, wire::OpKind kind, Count free_bytes);
    /// The same for an operation, which first waits until those under way leave room for it.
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
    /// Whom the batch is for. Null while it is empty.
    TargetState* batch_target_ = nullptr;
    /// Of the latest PendingBatch.
    std::uint64_t serial_ = 0;
    PendingOps pending_;
    std::unordered_map<int, TargetState> targets_;
    /// Those with orders that no reply, come or still to come, vouches for.
    IntrusiveList<TargetState, &TargetState::unconfirmed_links> unconfirmed_;
    std::optional<RangeError> range_error_;
};

}  // namespace weir::rma

#pragma once

#include <array>
#include <vector>

#include "base/memory/intrusive_list.hpp"
#include "rma/messages/op_quota.hpp"
#include "rma/rma_request.hpp"

namespace weir::rma {

/// What goes with the last order of a batch.
struct BatchExtras {
    /// The data of a long put.
    const Buffer* data = nullptr;
    /// The buffer in whose packed data the reply belongs, at `result_offset`.
    const Buffer* result = nullptr;
    Count result_offset = 0;
    /// Whether a reply without data is due.
    bool acknowledged = false;
    RmaRequest* request = nullptr;
    int reply_tag = wire::no_reply;
    /// Where the data of the reply starts in the window, and how long it is.
    wire::Fault range;

    [[nodiscard]] bool has_reply() const { return acknowledged || result != nullptr; }
};

/// Dispatches under way, oldest first. A wait is for those up to a serial number, so other threads cannot prolong it.
class PendingOps {
public:
    struct Entry {
        std::uint64_t serial = 0;
        int rank = 0;
        ListLinks<Entry> links;
    };
    using Entries = IntrusiveList<Entry, &Entry::links>;

    /// How far a dispatch must have come.
    enum Stage : std::uint8_t { buffers_free, finished };

    [[nodiscard]] bool reached(Stage stage, std::uint64_t serial) const {
        return before[stage].empty() || before[stage].front()->serial > serial;
    }

    /// Those that have not reached each stage.
    std::array<Entries, 2> before;
};

/// A batch that did not end with one try to send it. Once it is started, it deletes itself when it is finished.
class PendingBatch final : public CacheAllocated, p2p::CompletionListener, p2p::Sink {
public:
    /// Where it is kept track of: the ledgers of its target and of its window, and the window's first refusal.
    struct Tracking {
        std::array<PendingOps*, 2> lists;
        std::optional<RangeError>* range_error;
    };

    /// Shared by the origins of all windows.
    static inline constinit OpQuota quota;

    PendingBatch(int rank, std::uint64_t serial, const Tracking& tracking, const BatchExtras& extras);
    ~PendingBatch();

    static void start(std::unique_ptr<PendingBatch> batch, const comm::Communicator& comm,
                      std::span<const std::byte> ops, const BatchExtras& extras);

private:
    void expect_reply(const p2p::Selector& selector, const BatchExtras& extras);
    void begin(p2p::Request& request);
    void on_done(p2p::Request& request) noexcept override;
    void take(Count offset, std::span<const std::byte> piece) noexcept override;
    void check_reply();
    void leave(PendingOps::Stage stage);
    void finish_pending();

    Tracking tracking_;
    std::array<std::array<PendingOps::Entry, 2>, 2> entries_;
    RmaRequest* user_request_;
    int rank_;
    /// Its requests that are not done, and one more until all are started.
    int outstanding_ = 1;
    Count cost_ = sizeof(PendingBatch);

    std::vector<std::byte> copy_;
    p2p::SendRequest send_;
    p2p::SendRequest data_;
    p2p::ReceiveRequest reply_;
    /// The one of those that uses a buffer of the program's, while it does.
    p2p::Request* buffer_user_ = nullptr;

    p2p::HeldBuffer result_;
    Count result_offset_ = 0;
    wire::Fault fault_;
};

}  // namespace weir::rma

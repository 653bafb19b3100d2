#pragma once

#include <array>

#include "base/memory/intrusive_list.hpp"
#include "p2p/message.hpp"
#include "p2p/request/request.hpp"
#include "transport/single_copy.hpp"

namespace weir::p2p {

struct UnexpectedMessage;

enum class ReceiveStage : std::uint8_t {
    posted,
    /// It takes the pieces of its sender's newest push.
    receiving_eager,
    /// It owes its sender a `cts`.
    cts_pending,
    receiving_data,
    /// It has matched a message that is being taken in, and gets the data when that is done.
    awaiting_buffering,
};

/// One message on its way in. It keeps its datatype alive.
class ReceiveRequest : public Request {
public:
    ReceiveRequest() = default;
    explicit ReceiveRequest(const ReceiveArgs& message)
        : envelope(message.selector.pattern),
          from(message.selector.from),
          buffer{message.buffer, message.buffer.type},
          sink(message.sink) {}
    ~ReceiveRequest() override;

    /// Says what the next start receives.
    void prepare(const ReceiveArgs& message) {
        from = message.selector.from;
        envelope = message.selector.pattern;
        buffer.assign(message.buffer);
        sink = message.sink;
    }

    void start() override;
    void cancel() override;
    /// Fills the receipt, then throws if the message was longer than the buffer.
    void collect(Status& status) override;
    [[nodiscard]] std::string describe() const override;
    [[nodiscard]] ReceiveRequest* as_receive() override { return this; }

    /// Starts to receive the message that Engine::mprobe set aside for this request.
    void start_matched(const datatype::Buffer& into);

    // The rest is the protocol's.
    using Request::mark_done;
    using Request::mark_started;

    /// Null while any process could send the message.
    [[nodiscard]] Peer* partner() const { return stage == ReceiveStage::posted ? from : sender; }
    /// How much of the message the buffer has room for.
    [[nodiscard]] Count fitting_bytes() const { return std::min(message_bytes, buffer.bytes()); }

    /// Blocking probes wait among the receives, and so keep their place in the order.
    enum class Role : std::uint8_t { receive, probe, mprobe };

    Role role = Role::receive;
    ReceiveStage stage = ReceiveStage::posted;
    bool cancelled = false;
    /// Whether an inquiry may have stopped at it.
    bool at_cursor = false;
    /// A claim that MPI_Improbe has already handed to the user, so that its message cannot be cancelled any more.
    bool reserved = false;
    /// The witness has objected to its message.
    bool type_mismatch = false;
    /// It is the Receiver's own, and buffers the message of a blocked sender.
    bool internal = false;

    /// The pattern, and the peer that it names.
    Envelope envelope;
    Peer* from = nullptr;
    HeldBuffer buffer;
    Sink* sink = nullptr;
    std::uint64_t sequence = 0;

    /// The message, once there is one.
    Peer* sender = nullptr;
    int source = any_source;
    int tag = any_tag;
    Count message_bytes = 0;
    Count arrived = 0;
    std::uint64_t send_id = 0;
    std::uint64_t id = 0;
    transport::DataDescriptor exposed;
    /// The message of a claim, until `start_matched`, or the one that it inherits.
    UnexpectedMessage* held = nullptr;

    /// In the list of its stage.
    ListLinks<ReceiveRequest> queue_link;
    static constexpr Wildcards always_wild = 0;
    std::array<ListLinks<ReceiveRequest>, 1> pattern_links;
};

}  // namespace weir::p2p

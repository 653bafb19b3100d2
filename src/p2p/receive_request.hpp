#pragma once

#include <array>

#include "base/list.hpp"
#include "p2p/message.hpp"
#include "p2p/request.hpp"
#include "transport/single_copy.hpp"

namespace weir::p2p {

struct Arrival;

enum class ReceiveStage : std::uint8_t {
    posted,
    /// It takes the pieces of its sender's newest push.
    filling,
    /// It owes its sender a `fetch`.
    answering,
    fetching,
    /// It has matched a message that is being taken in, and gets the data when that is done.
    inheriting,
};

/// One message on its way in. It keeps its datatype alive.
class ReceiveRequest : public Request {
public:
    ReceiveRequest() = default;
    explicit ReceiveRequest(const Incoming& message)
        : envelope(message.selector.pattern),
          from(message.selector.from),
          space{message.space, message.space.type},
          sink(message.sink) {}
    ~ReceiveRequest() override;

    /// Says what the next start receives.
    void prepare(const Incoming& message) {
        from = message.selector.from;
        envelope = message.selector.pattern;
        space.assign(message.space);
        sink = message.sink;
    }

    void start() override;
    void cancel() override;
    /// Fills the receipt, then throws if the message was longer than the buffer.
    void collect(Receipt& receipt) override;
    [[nodiscard]] std::string describe() const override;
    [[nodiscard]] ReceiveRequest* as_receive() override { return this; }

    /// Starts to receive the message that Engine::claim set aside for this request.
    void start_claimed(const datatype::Buffer& into);

    // The rest is the protocol's.
    using Request::mark_done;
    using Request::mark_started;

    /// Null while any process could send the message.
    [[nodiscard]] Peer* partner() const { return stage == ReceiveStage::posted ? from : sender; }

    /// Blocking probes wait among the receives, and so keep their place in the order.
    enum class Role : std::uint8_t { receive, probe, claim };

    Role role = Role::receive;
    ReceiveStage stage = ReceiveStage::posted;
    bool cancelled = false;
    /// Whether an inquiry may have stopped at it.
    bool bookmarked = false;
    /// A claim that MPI_Improbe has already handed to the user, so that its message cannot be cancelled any more.
    bool promised = false;
    /// The witness has objected to its message.
    bool mistyped = false;
    /// It is the Receiver's own, and buffers the message of a blocked sender.
    bool takes_in = false;

    /// The pattern, and the peer that it names.
    Envelope envelope;
    Peer* from = nullptr;
    HeldBuffer space;
    Sink* sink = nullptr;
    std::uint64_t sequence = 0;

    /// The message, once there is one.
    Peer* sender = nullptr;
    int source = any_source;
    int tag = any_tag;
    Count message_bytes = 0;
    Count arrived = 0;
    std::uint64_t send_ticket = 0;
    std::uint64_t ticket = 0;
    transport::DataDescriptor exposed;
    /// The message of a claim, until `start_claimed`, or the one that it inherits.
    Arrival* held = nullptr;

    /// In the list of its stage.
    Links<ReceiveRequest> in_order;
    static constexpr Wildcards always_open = 0;
    std::array<Links<ReceiveRequest>, 1> same_pattern;
};

}  // namespace weir::p2p

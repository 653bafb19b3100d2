#pragma once

#include <array>

#include "base/memory/intrusive_list.hpp"
#include "base/os/os.hpp"
#include "p2p/message.hpp"
#include "p2p/request/request.hpp"

namespace weir::p2p {

enum class SendStage : std::uint8_t {
    backlogged,
    /// Its first frames are written, and the ring was full before the last.
    sending_eager,
    /// It waits to be matched.
    awaiting_cts,
    sending_data,
};

/// One message on its way out. It keeps its datatype alive.
class SendRequest : public Request {
public:
    SendRequest() = default;
    explicit SendRequest(const SendArgs& message) { prepare(message); }
    ~SendRequest() override;

    /// Says what the next start sends.
    void prepare(const SendArgs& message) {
        to = message.to;
        envelope = message.envelope;
        mode = message.mode;
        from_program = message.from_program;
        data.assign(message.data);
    }

    void start() override;
    void cancel() override;
    void collect(Status& status) override { status = {.cancelled = cancelled}; }
    [[nodiscard]] std::string describe() const override;
    [[nodiscard]] SendRequest* as_send() override { return this; }

    // The rest is the protocol's.
    using Request::mark_done;
    using Request::mark_started;

    [[nodiscard]] bool unmatched() const {
        return !done() && (stage == SendStage::backlogged || stage == SendStage::awaiting_cts);
    }
    /// Whether its receiver could complete it with no receive.
    [[nodiscard]] bool bufferable() const { return unmatched() && mode != SendMode::synchronous; }
    [[nodiscard]] std::span<const std::byte> contiguous_data() const {
        return {data.data(), static_cast<std::size_t>(data.bytes())};
    }

    SendMode mode = SendMode::standard;
    SendStage stage = SendStage::backlogged;
    bool from_program = false;
    bool cancelled = false;
    /// In the backlog: whether the receiver may ask for it, and whether a probe may have seen it.
    bool shown = false;
    bool was_offered = false;
    /// Whether the receiver was told, by its ticket, that the sender waits for it.
    bool sent_blocked = false;
    /// When an idle turn first found the program waiting for it, or zero.
    os::Nanoseconds awaited_since = 0;

    Peer* to = nullptr;
    Envelope envelope;
    HeldBuffer data;
    /// The witness's. A message that has one is always announced.
    std::uint64_t label = 0;
    std::uint64_t id = 0;
    std::uint64_t receive_id = 0;
    /// The stretch of the data that is still to be written.
    Count offset = 0;
    Count end = 0;

    /// In the backlog, or among the streams.
    ListLinks<SendRequest> queue_link;
    /// A process has one rank in each context, so a backlog is searched without regard to the source.
    static constexpr Wildcards always_wild = wild_source;
    std::array<ListLinks<SendRequest>, 2> pattern_links;
    ListLinks<SendRequest> cancel_link;
};

}  // namespace weir::p2p

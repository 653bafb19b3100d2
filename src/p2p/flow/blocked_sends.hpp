#pragma once

#include <set>
#include <utility>

#include "base/cpu/compute_meter.hpp"
#include "p2p/protocol/wire.hpp"
#include "p2p/request/receive_request.hpp"

namespace weir::p2p {

/// The BufferingPolicy's timers for one sender. All but `blocked_since` restart when the program receives from it.
struct BlockedTimers {
    /// The value of `CreditAccount::received` at the last restart, and the time of that restart.
    std::uint64_t received = 0;
    os::Nanoseconds unread_since = 0;
    /// Since when the sender has been seen blocked without a break.
    os::Nanoseconds blocked_since = 0;

    /// How long the budget has had no room for the sender: in all, and except while this rank waited for a third rank.
    struct Span {
        os::Nanoseconds total = 0;
        os::Nanoseconds last_tick = 0;
    } starved, starved_excluding_third_rank;
    ComputeMeter::Sample compute_sample;
    /// How long the sender must starve before the budget grows. Zero until the budget has grown for this sender.
    os::Nanoseconds timeout = 0;
};

/// What a receiver knows of the sends that one peer is blocked in.
struct BlockedSends {
    /// The blocked sends whose RTS is here, ordered by the bytes that buffering them would take.
    std::set<std::pair<Count, RequestId>> awaiting_cts;
    /// The latest `blocked` frame, for warnings.
    Envelope envelope;
    wire::Blocked report;

    /// The one message being buffered, the receive that does so, and the program's receive if one has matched since.
    UnexpectedMessage* buffering = nullptr;
    ReceiveRequest buffer_receive;
    ReceiveRequest* matched_receive = nullptr;

    BlockedTimers timers;
};

}  // namespace weir::p2p

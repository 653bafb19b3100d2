#pragma once

#include <set>
#include <utility>

#include "base/cpu/compute_meter.hpp"
#include "p2p/protocol/wire.hpp"
#include "p2p/request/receive_request.hpp"

namespace weir::p2p {

/// Relief's clocks for one sender. They start again whenever the program receives one of its messages.
struct BlockedTimers {
    /// `CreditAccount::received` when the clocks started, and when that was.
    std::uint64_t received = 0;
    os::Nanoseconds unread_since = 0;
    /// When the sender was first seen blocked, since it last was not.
    os::Nanoseconds blocked_since = 0;

    /// For how long the budget has had no room for it: in all, and while this rank waited for no other one rank.
    struct Span {
        os::Nanoseconds total = 0;
        os::Nanoseconds last_tick = 0;
    } starved, starved_directly;
    ComputeMeter::Sample work;
    /// How long those must last before the budget grows. Zero until it has grown for this sender.
    os::Nanoseconds timeout = 0;
};

/// What a receiver knows of the sends that one peer waits for.
struct BlockedSends {
    /// The announced ones, by the bytes that their data would take here.
    std::set<std::pair<Count, RequestId>> awaiting_cts;
    /// The latest notice, for reports.
    Envelope envelope;
    wire::Blocked report;

    /// One message at a time is taken in, by a receive of the Receiver's own. `matched_receive` has matched it
    /// meanwhile.
    UnexpectedMessage* buffering = nullptr;
    ReceiveRequest buffer_receive;
    ReceiveRequest* matched_receive = nullptr;

    BlockedTimers timers;
};

}  // namespace weir::p2p

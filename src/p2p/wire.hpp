#pragma once

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "p2p/envelope.hpp"
#include "p2p/tickets.hpp"
#include "transport/single_copy.hpp"

// The frames of the protocol. docs/memory.md explains how they work together.
namespace weir::p2p::wire {

enum class Kind : std::uint8_t {
    // Frames that move a message.
    eager,     ///< A whole message.
    announce,  ///< An Announcement.
    body,    ///< A piece of data, for the receive whose ticket is in place of the context, or else for the newest push.
    fetch,   ///< A Fetch: the message was matched.
    accept,  ///< The offered message leaves the backlog, as though it had been announced.

    // From the receiver, about credit and about a backlog.
    credit,   ///< A Count of bytes lent.
    recall,   ///< Asks for unused credit back.
    ask,      ///< Asks for the earliest shown message that matches the envelope.
    show,     ///< Asks for the earliest hidden message, which is shown from then on.
    reveal,   ///< Makes all messages shown.
    decline,  ///< The offered message keeps its place.
    withdrawn,
    too_late,

    // From the sender.
    give_back,  ///< A Count of bytes, after a recall.
    stalled,    ///< A Stall.
    resumed,    ///< The backlog is empty.
    offer,      ///< An Offer, in answer to `ask` or `show`.
    nothing,    ///< A Report, in answer to any question.
    withdraw,   ///< The Ticket of an announced message to cancel, or zero for one in the backlog.
    blocked,    ///< A Blocked: the sender waits for a send that the receiver could complete by buffering it.

    // Between idle ranks of one job. The Standstill takes these, and all that follow.
    trace,          ///< A Trace, which passes from a rank to the one that it waits for.
    traced,         ///< To a trace's origin: its wait may well depend on a sender that it blocks.
    ask_finalized,  ///< Asks for a `finalized`, once the other rank is in MPI_Finalize.
    finalized,
    warning,  ///< To rank 0, a text. It prints the first of each tag.

    // The search for a standstill, which does not count as traffic.
    census_order,
    census_tally,
    census_account,  ///< Whole lines, which come before their rank's tally.
};

constexpr bool moves_a_message(Kind kind) { return kind <= Kind::accept; }

/// The kind shares a word with the source, which leaves 40 bytes of a cache line for payload.
inline constexpr int kind_bits = 5;
static_assert(static_cast<int>(Kind::census_account) < 1 << kind_bits);

constexpr transport::Header header(Kind kind, const Envelope& envelope = {}) {
    return {envelope.context, std::uint64_t{static_cast<std::uint32_t>(envelope.tag)} << 32 |
                                  static_cast<std::uint32_t>(envelope.source) << kind_bits |
                                  static_cast<std::uint32_t>(kind)};
}

constexpr Kind kind_of(transport::Header header) { return static_cast<Kind>(header.second & ((1U << kind_bits) - 1)); }

constexpr Envelope envelope_of(transport::Header header) {
    return {header.first, static_cast<std::int32_t>(header.second) >> kind_bits, static_cast<int>(header.second >> 32)};
}

using DataKind = transport::DataDescriptor::Kind;

struct Announcement {
    Count bytes = 0;
    /// Zero if the sender wants no answer.
    Ticket ticket = 0;
    transport::DataDescriptor data;
    /// The send's, or zero.
    std::uint64_t label = 0;

    /// How much follows unasked: all of the message, or none.
    [[nodiscard]] Count pushed() const { return data.kind == DataKind::in_frames ? bytes : 0; }
};

struct Fetch {
    Ticket send = 0;
    Ticket receive = 0;
    /// Zero if the receiver needs no more from the sender.
    Count bytes = 0;
    /// One if no receive has matched the message, and the receiver buffers it.
    std::uint64_t buffered = 0;
};

/// The frame's header has the send's envelope.
struct Blocked {
    /// Zero if the send is in the backlog.
    Ticket ticket = 0;
    // For reports.
    Count bytes = 0;
    std::array<char, 32> call{};
};

struct Trace {
    std::int32_t origin = 0;
    std::int32_t hops_left = 0;
    /// For how long each rank on the way must be seen not to compute.
    std::int64_t nanoseconds = 0;
};

/// The state of a backlog.
struct Report {
    /// How many messages the receiver has not been shown. After a report of none, the next brings a `stalled`.
    std::uint32_t hidden = 0;
    std::uint32_t any_shown = 0;
};

struct Stall {
    /// The credit that the first message needs, or zero if the sender has that much.
    Count need = 0;
    Report report;
};

struct Offer {
    Announcement message;
    Report report;
};

template <class Payload>
Payload read(std::span<const std::byte> bytes) {
    Payload payload;
    if (bytes.size() != sizeof payload) {
        fail(ErrorClass::intern, "a frame has {} bytes where {} belong", bytes.size(), sizeof payload);
    }
    std::memcpy(&payload, bytes.data(), sizeof payload);
    return payload;
}

/// What a stored message takes beside its data: its record, its allocation's overhead and its part of the indexes.
inline constexpr Count envelope_cost = 256;

/// What a message with a ticket takes in addition: its entries in the tables that find it by that ticket.
inline constexpr Count ticket_cost = 128;

/// The credit that a push takes, with this many bytes of data.
constexpr Count cost(Count pushed, bool has_ticket = false) {
    return envelope_cost + pushed + (has_ticket ? ticket_cost : 0);
}

/// A message up to this length is always pushed whole. A program may count on that with any MPI.
inline constexpr Count small_message = 16 * kib;
/// Up to this length it is pushed whole if there is credit and room, which saves a round trip. A collective needs no
/// room at once, since its sender stays in MPI.
inline constexpr Count medium_message = 64 * kib;
/// So is one up to this length, unless its receiver can read it from the shared heap.
inline constexpr Count longest_push = 192 * kib;
/// A socket makes a round trip dear.
inline constexpr Count longest_push_by_socket = mib;

}  // namespace weir::p2p::wire

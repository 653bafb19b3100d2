#pragma once

// The messages between ranks that are distant. An order is a OpHeader, then its strides, then its data if that goes
// along. A message holds orders for one window, of which only the last may want a reply. All such messages to a process
// arrive in one context, in the order of their sending. The rest uses the window's own context.

#include <cstdint>

#include "datatype/typemap/strides.hpp"
#include "p2p/message.hpp"
#include "rma/locks/global_lock.hpp"
#include "rma/locks/target_lock.hpp"
#include "rma/memory/atomic_update.hpp"
#include "transport/channel.hpp"

namespace weir::rma::wire {

inline constexpr std::uint8_t version = 2;

/// No communicator has this context.
inline constexpr p2p::Context op_context = ~p2p::Context{0};
inline constexpr Count max_batch_bytes = transport::common_payload;
inline constexpr Count op_alignment = 8;

/// Tags in a window's context. Every reply has one of its own, from `first_reply_tag` on.
enum Tag : int { no_reply, post_tag, complete_tag, long_put_tag, first_reply_tag };

enum class OpKind : std::uint8_t {
    /// A short put, or any accumulate. If it wants a reply, that is the old data.
    update,
    /// The data is the replacement, then the expected value. The reply is the old value.
    swap,
    /// The data comes as a message of its own, and an empty reply follows it.
    long_put,
    get,
    /// The replies to these three are empty, or a Fault.
    flush,
    complete,
    unlock,
    /// The rest have no reply. The target answers `lock` and `try_bypass` with `grant`, or with `defer` to say when the
    /// origin of a shared lock is to insist.
    lock,
    try_bypass,
    grant,
    defer,
    /// From a rank on the target's board, which has released the lock.
    released,
    /// The data is a notice of the GlobalLock.
    global_lock,
};

/// Nobody waits for some of these, so they may arrive when the window is gone.
constexpr bool is_lock_op(OpKind kind) { return kind >= OpKind::unlock; }

struct OpHeader {
    std::uint8_t version = wire::version;
    OpKind kind = OpKind::flush;
    Builtin operation = Builtin::replace;
    datatype::Named element = datatype::Named::byte;
    LockType lock_type = LockType::shared;
    std::uint8_t unused = 0;
    std::uint16_t strides = 0;
    /// The sender's rank in the window.
    std::int32_t origin = 0;
    std::int32_t reply_tag = no_reply;
    p2p::Context window = 0;
    /// How much of the strides' data it concerns. They count from the window's base. In `defer`, nanoseconds.
    Count bytes = 0;

    /// The length of the data that goes along.
    [[nodiscard]] Count data_bytes() const {
        if (kind == OpKind::global_lock) return sizeof(GlobalLock::Event);
        if (kind == OpKind::swap) return 2 * bytes;
        return kind == OpKind::update && operation != Builtin::no_op ? bytes : 0;
    }
};

/// A write that missed the window, and was dropped. A read that misses it gets an empty reply.
struct Fault {
    Count address = 0;
    Count bytes = 0;
};

/// The send of a batch of op messages.
[[nodiscard]] inline p2p::SendArgs message_of(p2p::Peer& to, std::span<const std::byte> ops) {
    return {&to, {op_context, 0, 0}, datatype::bytes_at(ops.data(), std::ssize(ops))};
}

}  // namespace weir::rma::wire

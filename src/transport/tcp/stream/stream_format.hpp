#pragma once

#include <array>
#include <cstddef>

#include "base/core/secret.hpp"
#include "transport/channel.hpp"
#include "transport/tcp/contact_address.hpp"

// The wire format of a connection: a Hello one way and a HelloAck the other, then frames. Numbers are in host byte
// order, which is the same on all processors that Weir runs on.
namespace weir::transport::tcp {

/// The first bytes from the connecting side. Frames follow at once, so that a send needs no help from its receiver.
struct Hello {
    static constexpr std::array<char, 8> current{'w', 'e', 'i', 'r', 't', 'c', 'p', '2'};

    std::array<char, 8> version = current;
    ProcessId from;
    ProcessId to;
    /// Counts the connections that `from` has initiated to `to`, so that a replayed Hello is rejected.
    std::uint64_t serial = 0;
    std::uint64_t initial_credit = 0;
    std::array<char, ContactAddress::max_host_length + 1> host{};
    std::uint64_t mac = 0;

    [[nodiscard]] std::uint64_t compute_mac(const Secret& secret) const {
        return secret.sign(std::as_bytes(std::span(this, 1)).first(offsetof(Hello, mac)));
    }
};

/// The reply to a Hello, which proves to the connecting side that it has reached the right process.
struct HelloAck {
    /// If both sides connected at once: the serial of the opposite connection, whose frames must be delivered first.
    std::uint64_t after = 0;
    std::uint64_t mac = 0;

    [[nodiscard]] std::uint64_t compute_mac(const Secret& secret, std::uint64_t hello_mac) const {
        const std::array words{hello_mac, after};
        return secret.sign(std::as_bytes(std::span(words)));
    }
};

/// Precedes each payload, at a multiple of 8 bytes in the stream.
struct FramePrefix {
    enum Flag : std::uint32_t {
        /// Nagle's algorithm may hold back the sender's next frames until this frame is acknowledged.
        wants_ack = 1,
        /// The last frame on the connection, which is not delivered. It is Weir's own FIN, not TCP's.
        fin = 2,
        /// With `fin`: the process is exiting in an orderly way.
        process_exit = 4,
        all_flags = wants_ack | fin | process_exit,
    };

    std::uint32_t bytes = 0;
    std::uint32_t flags = 0;
    Header header;
};

inline constexpr Count frame_alignment = 8;
/// The longest frame that may arrive in parts. Other frames wait behind it, so it is far shorter than a long message.
inline constexpr Count max_piece_bytes = mib;

}  // namespace weir::transport::tcp

#pragma once

#include <array>
#include <cstddef>

#include "base/core/secret.hpp"
#include "transport/channel.hpp"
#include "transport/tcp/contact_address.hpp"

// What a connection carries: a Hello one way and a HelloAck the other, then frames. Numbers are in the hosts' own byte
// order, which is the same on all that Weir runs on.
namespace weir::transport::tcp {

/// The first bytes from the side that dials. Its frames follow at once, so that a send needs no help from its receiver.
struct Hello {
    static constexpr std::array<char, 8> current{'w', 'e', 'i', 'r', 't', 'c', 'p', '2'};

    std::array<char, 8> version = current;
    ProcessId from;
    ProcessId to;
    /// Counts the connections that `from` has dialled to `to`, so that one that is played again is refused.
    std::uint64_t serial = 0;
    std::uint64_t initial_credit = 0;
    std::array<char, ContactAddress::max_host_length + 1> host{};
    std::uint64_t mac = 0;

    [[nodiscard]] std::uint64_t compute_mac(const Secret& secret) const {
        return secret.sign(std::as_bytes(std::span(this, 1)).first(offsetof(Hello, mac)));
    }
};

/// The answer, which shows the side that dialled that it has reached the right process.
struct HelloAck {
    /// If both sides dialled at once: the serial of the other connection, whose frames come before those of this one.
    std::uint64_t after = 0;
    std::uint64_t mac = 0;

    [[nodiscard]] std::uint64_t compute_mac(const Secret& secret, std::uint64_t hello_mac) const {
        const std::array words{hello_mac, after};
        return secret.sign(std::as_bytes(std::span(words)));
    }
};

/// Stands before each payload, at a multiple of 8 bytes in the stream.
struct FramePrefix {
    enum Flag : std::uint32_t {
        /// The sender's kernel may hold the next frames back until this one is acknowledged.
        wants_ack = 1,
        /// This is no frame of the caller's, and none follows on this connection.
        fin = 2,
        /// With `fin`: the process ends, in good order.
        process_exit = 4,
        all_flags = wants_ack | fin | process_exit,
    };

    std::uint32_t bytes = 0;
    std::uint32_t flags = 0;
    Header header;
};

inline constexpr Count frame_alignment = 8;
/// The longest divisible frame. Frames of other kinds wait behind one, so it is short beside a long message.
inline constexpr Count max_piece_bytes = mib;

}  // namespace weir::transport::tcp

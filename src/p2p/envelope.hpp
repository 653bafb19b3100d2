#pragma once

#include <cstdint>

namespace weir::p2p {

/// Keeps the messages of one communicator, or of its collectives, apart from all others. Never reused.
using Context = std::uint64_t;

inline constexpr int any_source = -2;
inline constexpr int any_tag = -1;

/// What a message is matched by. In a receive's pattern, the source and the tag may be wildcards.
struct Envelope {
    Context context = 0;
    /// The sender's rank in its own group of the communicator.
    int source = 0;
    int tag = 0;

    bool operator==(const Envelope&) const = default;
};

constexpr bool matches(const Envelope& pattern, const Envelope& message) {
    return pattern.context == message.context && (pattern.source == message.source || pattern.source == any_source) &&
           (pattern.tag == message.tag || pattern.tag == any_tag);
}

/// Which fields of a pattern are wild.
using Wildcards = unsigned;
inline constexpr Wildcards wild_tag = 1;
inline constexpr Wildcards wild_source = 2;

constexpr Wildcards wildcards_of(const Envelope& pattern) {
    return (pattern.tag == any_tag ? wild_tag : 0) | (pattern.source == any_source ? wild_source : 0);
}

constexpr Envelope with_wildcards(const Envelope& envelope, Wildcards wild) {
    return {envelope.context, (wild & wild_source) != 0 ? any_source : envelope.source,
            (wild & wild_tag) != 0 ? any_tag : envelope.tag};
}

}  // namespace weir::p2p

#pragma once

#include <vector>

#include "p2p/match/unexpected_message.hpp"

namespace weir::p2p {

/// Messages that probes have found in their senders' backlogs, where they stay. Each is the earliest of its sender
/// for the tag that was asked, and matches no posted receive.
class ProbeCache {
public:
    struct Entry {
        Peer* sender = nullptr;
        Envelope envelope;
        Count bytes = 0;
        bool asked_any_tag = false;
        bool read = false;
        std::uint64_t misses_at_insert = 0;
    };

    /// With no room, it replaces a note that was read, or else one that seems abandoned; or it is dropped.
    void add(const MessageInfo& found, int asked_tag, bool read);
    [[nodiscard]] const Entry* find(const Envelope& pattern);

    [[nodiscard]] bool empty() const { return entries_.empty(); }
    /// For a receive or a cancel, which may take the message of a note.
    void invalidate(const Envelope& pattern) {
        if (!entries_.empty()) erase_matching(pattern);
    }

private:
    static constexpr std::size_t max_entries = 64;

    void erase_matching(const Envelope& pattern);

    std::vector<Entry> entries_;
    std::uint64_t misses_ = 0;
    /// How many misses an unread note survives. It doubles whenever that was not enough, so a program that cycles
    /// through any number of patterns comes to read its answers.
    std::uint64_t max_age_ = max_entries;
};

}  // namespace weir::p2p

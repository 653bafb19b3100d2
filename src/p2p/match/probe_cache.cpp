#include "p2p/match/probe_cache.hpp"

#include <algorithm>

namespace weir::p2p {

void ProbeCache::add(const MessageInfo& found, int asked_tag, bool read) {
    const Entry entry{found.sender, found.envelope, found.message.bytes, asked_tag == any_tag, read, misses_};
    if (entries_.size() == max_entries) {
        auto victim = std::find_if(entries_.begin(), entries_.end(), [](const Entry& old) { return old.read; });
        if (victim == entries_.end()) {
            victim = entries_.begin();
            if (misses_ - victim->misses_at_insert < max_age_) return;
            max_age_ *= 2;
        }
        entries_.erase(victim);
    }
    entries_.push_back(entry);
}

const ProbeCache::Entry* ProbeCache::find(const Envelope& pattern) {
    for (Entry& entry : entries_) {
        if (!matches(pattern, entry.envelope) || (pattern.tag == any_tag && !entry.asked_any_tag)) continue;
        entry.read = true;
        return &entry;
    }
    ++misses_;
    return nullptr;
}

void ProbeCache::erase_matching(const Envelope& pattern) {
    std::erase_if(entries_, [&](const Entry& entry) { return matches(pattern, entry.envelope); });
}

}  // namespace weir::p2p

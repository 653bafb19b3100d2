#pragma once

#include <cstddef>
#include <vector>

#include "base/memory/intrusive_list.hpp"
#include "p2p/envelope.hpp"

namespace weir::p2p {

/// A hash table with linear probing, from a pattern to the entries that have it, oldest first. The pattern of an entry
/// is its `envelope` with the fields `wild` and `always_wild` made wild. The entries of one pattern form a circular
/// list through `pattern_links[wild]`.
template <class T>
class MatchIndex {
public:
    [[nodiscard]] static bool contains(const T& entry, Wildcards wild) {
        return entry.pattern_links[wild].next != nullptr;
    }

    [[nodiscard]] T* oldest(const Envelope& pattern, Wildcards wild) const {
        return patterns_ == 0 ? nullptr : slots_[find(pattern, wild)];
    }

    void add(T& entry, Wildcards wild) {
        if (2 * (patterns_ + 1) > slots_.size()) resize(slots_.empty() ? min_slots : 2 * slots_.size(), wild);
        T*& oldest = slots_[find(pattern_of(entry, wild), wild)];
        if (oldest == nullptr) {
            oldest = &entry;
            entry.pattern_links[wild] = {&entry, &entry};
            ++patterns_;
        } else {
            link_before(*oldest, entry, wild);
        }
    }

    void remove(T& entry, Wildcards wild) {
        const std::size_t slot = find(pattern_of(entry, wild), wild);
        const auto [previous, next] = entry.pattern_links[wild];
        entry.pattern_links[wild] = {};
        if (next == &entry) return erase_slot(slot, wild);
        previous->pattern_links[wild].next = next;
        next->pattern_links[wild].previous = previous;
        if (slots_[slot] == &entry) slots_[slot] = next;
    }

    /// Gives back the memory of a table that has mostly emptied.
    void trim(Wildcards wild) {
        if (slots_.size() > kept_slots && 8 * patterns_ < slots_.size()) resize(slots_.size() / 2, wild);
    }

private:
    static constexpr std::size_t min_slots = 16;
    static constexpr std::size_t kept_slots = 64;

    static Envelope pattern_of(const T& entry, Wildcards wild) {
        return with_wildcards(entry.envelope, wild | T::always_wild);
    }

    static void link_before(T& next, T& entry, Wildcards wild) {
        T& previous = *next.pattern_links[wild].previous;
        entry.pattern_links[wild] = {&previous, &next};
        previous.pattern_links[wild].next = &entry;
        next.pattern_links[wild].previous = &entry;
    }

    [[nodiscard]] std::size_t hash_slot(const Envelope& pattern) const {
        constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
        const std::uint64_t source_and_tag =
            std::uint64_t{static_cast<std::uint32_t>(pattern.source)} << 32 | static_cast<std::uint32_t>(pattern.tag);
        std::uint64_t hash = (pattern.context * golden + source_and_tag) * golden;
        hash = (hash ^ hash >> 32) * golden;
        return hash >> 32 & (slots_.size() - 1);
    }

    /// The slot that has the pattern, or else the free slot where the pattern belongs.
    [[nodiscard]] std::size_t find(const Envelope& pattern, Wildcards wild) const {
        std::size_t slot = hash_slot(pattern);
        while (slots_[slot] != nullptr && pattern_of(*slots_[slot], wild) != pattern)
            slot = (slot + 1) & (slots_.size() - 1);
        return slot;
    }

    /// Backward-shift deletion: closes the gap, so that no search stops short of its pattern.
    void erase_slot(std::size_t gap, Wildcards wild) {
        if (--patterns_ == 0 && slots_.size() > kept_slots) {
            slots_ = std::vector<T*>();
            return;
        }
        const std::size_t mask = slots_.size() - 1;
        for (std::size_t slot = (gap + 1) & mask; slots_[slot] != nullptr; slot = (slot + 1) & mask) {
            if (((slot - hash_slot(pattern_of(*slots_[slot], wild))) & mask) < ((slot - gap) & mask)) continue;
            slots_[gap] = slots_[slot];
            gap = slot;
        }
        slots_[gap] = nullptr;
    }

    void resize(std::size_t size, Wildcards wild) {
        std::vector<T*> others(size);
        slots_.swap(others);
        for (T* oldest : others) {
            if (oldest != nullptr) slots_[find(pattern_of(*oldest, wild), wild)] = oldest;
        }
    }

    std::vector<T*> slots_;
    std::size_t patterns_ = 0;
};

}  // namespace weir::p2p

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "transport/single_copy.hpp"

namespace weir::p2p {

/// Names a request to another process. Zero names none.
using Ticket = std::uint64_t;

/// A ticket is a place in this table and a serial number, so one that is stale or made up finds nothing.
template <class T>
class Tickets {
public:
    explicit Tickets(std::uint32_t first_serial) : serial_(first_serial) {}

    [[nodiscard]] Ticket issue(T& holder) {
        if (first_free_ == entries_.size()) entries_.push_back({.next_free = first_free_ + 1});
        const std::size_t place = first_free_;
        Entry& entry = entries_[place];
        first_free_ = entry.next_free;
        entry.holder = &holder;
        entry.record = {Ticket{++serial_} << 32 | (place + 1), nullptr};
        return entry.record.stamp;
    }

    /// The most that were ever in force together.
    [[nodiscard]] std::ptrdiff_t capacity() const { return std::ssize(entries_); }

    [[nodiscard]] T* find(Ticket ticket) const {
        const std::size_t place = place_of(ticket);
        return place < entries_.size() && entries_[place].record.stamp == ticket ? entries_[place].holder : nullptr;
    }

    /// The ticket is the record's stamp, and the record does not move while that is in force.
    [[nodiscard]] transport::SourceRecord& record(Ticket ticket) { return entries_[place_of(ticket)].record; }

    void revoke(Ticket ticket) {
        entries_[place_of(ticket)] = {.next_free = first_free_};
        first_free_ = place_of(ticket);
    }

    /// `visit` may revoke the ticket that it is shown.
    template <class Visit>
    void for_each(Visit visit) const {
        for (const Entry& entry : entries_) {
            if (entry.holder != nullptr) visit(*entry.holder);
        }
    }

private:
    struct Entry {
        transport::SourceRecord record;
        T* holder = nullptr;
        std::size_t next_free = 0;
    };

    static std::size_t place_of(Ticket ticket) { return static_cast<std::uint32_t>(ticket - 1); }

    std::deque<Entry> entries_;
    std::size_t first_free_ = 0;
    std::uint32_t serial_;
};

}  // namespace weir::p2p

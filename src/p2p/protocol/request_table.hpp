#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "transport/single_copy.hpp"

namespace weir::p2p {

/// Names a request to another process. Zero names none.
using RequestId = std::uint64_t;

/// Maps request ids to requests. An id is an index and a serial number, so a stale or made-up id finds nothing.
template <class T>
class RequestTable {
public:
    explicit RequestTable(std::uint32_t first_serial) : serial_(first_serial) {}

    [[nodiscard]] RequestId issue(T& request) {
        if (first_free_ == entries_.size()) entries_.push_back({.next_free = first_free_ + 1});
        const std::size_t index = first_free_;
        Entry& entry = entries_[index];
        first_free_ = entry.next_free;
        entry.request = &request;
        entry.record = {RequestId{++serial_} << 32 | (index + 1), nullptr};
        return entry.record.stamp;
    }

    /// The most ids that were ever valid together.
    [[nodiscard]] std::ptrdiff_t capacity() const { return std::ssize(entries_); }

    [[nodiscard]] T* find(RequestId id) const {
        const std::size_t index = index_of(id);
        return index < entries_.size() && entries_[index].record.stamp == id ? entries_[index].request : nullptr;
    }

    /// The record for a single-copy read. Its stamp is the id, and the record does not move while the id is valid.
    [[nodiscard]] transport::SourceRecord& record(RequestId id) { return entries_[index_of(id)].record; }

    void revoke(RequestId id) {
        entries_[index_of(id)] = {.next_free = first_free_};
        first_free_ = index_of(id);
    }

    /// `visit` may revoke the id of the request that it is given.
    template <class Visit>
    void for_each(Visit visit) const {
        for (const Entry& entry : entries_) {
            if (entry.request != nullptr) visit(*entry.request);
        }
    }

private:
    struct Entry {
        transport::SourceRecord record;
        T* request = nullptr;
        std::size_t next_free = 0;
    };

    static std::size_t index_of(RequestId id) { return static_cast<std::uint32_t>(id - 1); }

    std::deque<Entry> entries_;
    std::size_t first_free_ = 0;
    std::uint32_t serial_;
};

}  // namespace weir::p2p

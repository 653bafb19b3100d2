#pragma once

#include <cstdint>
#include <span>

#include "base/core/function_ref.hpp"
#include "datatype/pack/buffer.hpp"
#include "datatype/typemap/run_cursor.hpp"
#include "io/io_buffer.hpp"

namespace weir::io {

/// A message between a rank and an aggregator: a list of runs within the aggregator's file domain, then their data.
class ExchangeMessage {
public:
    /// Messages up to this length are sent eagerly, with no round trip.
    static constexpr Count capacity = 64 * kib;

    explicit ExchangeMessage(Budget& budget) : buffer_(budget, capacity), memory_(buffer_.memory(capacity)) {}

    /// Lists as many runs as fit with their data. Offsets are relative to `domain_offset`.
    void encode_runs(datatype::RunCursor& cursor, Count domain_offset);
    /// Calls `visit` with the runs and the address of their data. Throws for a run outside the file domain.
    void for_each_run(Count domain_bytes, FunctionRef<void(const datatype::Runs&, std::byte*)> visit) const;

    /// Whether another message follows for the same file domain.
    [[nodiscard]] bool more() const { return header().more != 0; }
    [[nodiscard]] std::span<std::byte> data() const { return {memory_ + list_bytes(), header().data_bytes}; }

    // Parts of the message, as buffers to send and to receive.
    [[nodiscard]] datatype::Buffer whole_space() const { return datatype::bytes_at(memory_, capacity); }
    [[nodiscard]] datatype::Buffer list_only() const { return datatype::bytes_at(memory_, list_bytes()); }
    [[nodiscard]] datatype::Buffer data_only() const { return datatype::bytes_at(data().data(), std::ssize(data())); }
    [[nodiscard]] datatype::Buffer list_and_data() const {
        return datatype::bytes_at(memory_, list_bytes() + std::ssize(data()));
    }

private:
    struct Header {
        std::uint32_t entries = 0;
        std::uint32_t data_bytes = 0;
        std::uint32_t more = 0;
        std::uint32_t unused = 0;
    };
    struct Entry {
        std::uint32_t offset;
        std::uint32_t size;
        std::uint32_t count;
        std::uint32_t stride;
    };

    [[nodiscard]] Header header() const;
    [[nodiscard]] static Count list_bytes(Count entries) { return sizeof(Header) + entries * sizeof(Entry); }
    [[nodiscard]] Count list_bytes() const { return list_bytes(header().entries); }

    IoBuffer buffer_;
    std::byte* memory_;
};

}  // namespace weir::io

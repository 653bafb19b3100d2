#pragma once

#include "io/collective/coverage_bitmap.hpp"
#include "io/collective/exchange_message.hpp"
#include "io/file_access.hpp"

namespace weir::io {

/// An aggregator's copy of one stretch of the file after another.
class AggregatorBuffer {
public:
    /// The memory that a window of this capacity takes, and the capacity that fits in some memory.
    static constexpr Count memory_for(Count capacity) { return CoverageBitmap::bytes_for(capacity) + capacity; }
    static constexpr Count capacity_in(Count memory) { return memory / memory_for(cache_line) * cache_line; }

    AggregatorBuffer(FileState& state, IoDirection direction, std::byte* memory, Count capacity)
        : state_(state),
          writes_(direction == IoDirection::write),
          memory_(memory),
          copy_(memory + CoverageBitmap::bytes_for(capacity)),
          coverage_(memory, 0) {}

    /// Moves to another stretch, and reads it if the access is a read. The outcome has the bytes that it got.
    Outcome open(Count offset, Count bytes);
    /// Takes the data of a parcel that is written, or fills in that of one that is read.
    void serve(const ExchangeMessage& message);
    /// Writes what it has taken. The outcome says how much of the stretch is done. `spare` is used as a buffer.
    Outcome flush(const ExchangeMessage& spare);

private:
    void write_runs(Outcome& outcome);
    void write_sieved(Outcome& outcome, const ExchangeMessage& spare);
    void fill_holes(Count start, Count end, const datatype::Buffer& spare);

    FileState& state_;
    bool writes_;
    std::byte* memory_;
    std::byte* copy_;
    CoverageBitmap coverage_;
    Count offset_ = 0;
    Count bytes_ = 0;
};

}  // namespace weir::io

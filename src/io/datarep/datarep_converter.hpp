#pragma once

#include "io/file_access.hpp"
#include "io/io_buffer.hpp"

namespace weir::io {

/// Turns an access into a series of accesses to a buffer that holds the values as the file stores them.
class DatarepConverter {
public:
    /// The buffer takes at most `max_bytes`, and less if the budget says so.
    DatarepConverter(Budget& budget, const FileAccess& access, Count max_bytes);

    [[nodiscard]] bool done() const { return position_ == end_; }
    /// It is empty once the conversion is done.
    [[nodiscard]] FileAccess next();
    /// Takes what became of `next`, adds it to the progress of the whole, and then throws its failure, if any.
    void finish(const Outcome& moved, AccessResult& whole);

private:
    void take_chunk(Count max_bytes);
    void convert();

    const FileAccess& access_;
    IoBuffer buffer_;
    Count position_;
    Count end_;
    datatype::ElementCursor remaining_;
    DatarepChunk chunk_;
};

}  // namespace weir::io

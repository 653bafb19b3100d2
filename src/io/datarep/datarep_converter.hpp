#pragma once

#include "io/file_access.hpp"
#include "io/io_buffer.hpp"

namespace weir::io {

/// Cuts an access into chunks. Each chunk is an access to a buffer that holds the values as the file stores them.
class DatarepConverter {
public:
    /// The buffer takes at most `max_bytes`, and less if the budget says so.
    DatarepConverter(Budget& budget, const FileAccess& access, Count max_bytes);

    [[nodiscard]] bool done() const { return position_ == end_; }
    /// The access for the next chunk. Empty once the conversion is done.
    [[nodiscard]] FileAccess next();
    /// Adds `moved`, the outcome of the access from `next`, to `whole`. Then throws the failure of `moved`, if any.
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

#pragma once

#include "datatype/typemap/run_cursor.hpp"
#include "io/datarep/datarep.hpp"

namespace weir::io {

/// The bytes of a file that a rank sees, as one stream. A *position* counts bytes of the stream, and an *offset* counts
/// bytes of the file. A view never changes, so an access in flight keeps the view that it began with.
class FileView : public RefCounted {
public:
    /// Throws for types that the standard forbids in a view.
    FileView(Count displacement, const datatype::Datatype& etype, const datatype::Datatype& filetype,
             const Datarep& datarep, bool writable);

    [[nodiscard]] Count displacement() const { return displacement_; }
    [[nodiscard]] const datatype::Datatype& etype() const { return *etype_; }
    [[nodiscard]] const datatype::Datatype& filetype() const { return *filetype_; }
    [[nodiscard]] const Datarep& datarep() const { return *datarep_; }

    /// The size of an etype in the file: the unit of the user's offsets and of the file pointers.
    [[nodiscard]] Count etype_bytes() const { return etype_bytes_; }
    [[nodiscard]] bool empty() const { return tile_->size() == 0; }
    [[nodiscard]] bool has_holes() const { return !tile_->dense(); }

    /// The position of an etype. Throws unless the `bytes` from there on lie within `max_file_offset`.
    [[nodiscard]] Count position_of(Count etypes, Count bytes = 0) const;
    [[nodiscard]] Count offset_at(Count position) const;
    /// How many etypes start before this offset.
    [[nodiscard]] Count etypes_before(Count offset) const;

    // The next three functions cover the positions from `first` up to `end`.
    [[nodiscard]] datatype::RunCursor cursor(Count first, Count end) const {
        return {*tile_, displacement_, first, end};
    }
    /// Whether each byte has a higher offset than the byte before.
    [[nodiscard]] bool ascends(Count first, Count end) const;
    /// The first position whose offset is at least `offset`, or else `end`. The result is exact where the view ascends.
    [[nodiscard]] Count first_position(Count offset, Count first, Count end) const;
    /// The stream up to position `end`, as a buffer over `copy`, which holds the file's bytes from `offset` on.
    [[nodiscard]] datatype::Buffer map_onto(std::byte* copy, Count offset, Count end) const;

private:
    Count displacement_;
    datatype::TypeRef etype_;
    datatype::TypeRef filetype_;
    const Datarep* datarep_;
    /// The filetype as it lies in the file.
    datatype::TypeRef tile_;
    Count etype_bytes_ = 1;
};

}  // namespace weir::io

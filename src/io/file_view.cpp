#include "io/file_view.hpp"

#include <algorithm>

#include "base/core/error.hpp"
#include "coll/core/blocks.hpp"
#include "datatype/predefined/number_formats.hpp"

namespace weir::io {
namespace {

void check_monotonic(const datatype::Datatype& type, const char* name, bool writable) {
    if (type.size() == 0) return;
    if (type.true_lower_bound() < 0) {
        fail(ErrorClass::io, "the {} has data at the negative displacement {}", name, type.true_lower_bound());
    }
    if (type.shape().run_order == datatype::RunOrder::unordered || type.extent() < 0) {
        throw Error(ErrorClass::io, text("the displacements of the {} decrease", name),
                    "sort its blocks, and reorder the data with the datatype of the buffer instead");
    }
    if (writable && type.shape().run_order == datatype::RunOrder::overlapping) {
        fail(ErrorClass::io, "blocks of the {} overlap, which they may only in a file that is read-only", name);
    }
}

}  // namespace

FileView::FileView(Count displacement, const datatype::Datatype& etype, const datatype::Datatype& filetype,
                   const Datarep& datarep, bool writable)
    : displacement_(displacement), etype_(&etype), filetype_(&filetype), datarep_(&datarep) {
    if (displacement < 0 || displacement > max_file_offset) {
        fail(ErrorClass::arg, "disp is {}, and must be from 0 to 2^62", displacement);
    }
    tile_ = datarep.in_file(filetype);
    const datatype::TypeRef stored_etype = datarep.in_file(etype);
    check_monotonic(*stored_etype, "etype", writable);
    check_monotonic(*tile_, "filetype", writable);
    etype_bytes_ = std::max<Count>(1, stored_etype->size());
    if (tile_->size() % etype_bytes_ != 0) {
        fail(ErrorClass::arg, "the filetype has {} bytes, which is no whole number of etypes of {}", tile_->size(),
             etype_bytes_);
    }
}

Count FileView::position_of(Count etypes, Count bytes) const {
    using datatype::Int128;
    if (etypes < 0) fail(ErrorClass::arg, "the offset is {}, and must not be negative", etypes);
    const Int128 end = Int128{etypes} * etype_bytes_ + bytes;
    const auto reach = [&] {
        const Int128 last_tile = empty() ? 0 : (bytes > 0 ? end - 1 : end) / tile_->size();
        return last_tile * tile_->extent() + displacement_ + tile_->true_lower_bound() + tile_->true_extent();
    };
    if (end > max_file_offset || reach() > max_file_offset) {
        fail(ErrorClass::arg, "{} bytes at the offset {} of the view lie beyond 2^62 bytes of the file", bytes, etypes);
    }
    return etypes * etype_bytes_;
}

Count FileView::offset_at(Count position) const {
    return empty() ? displacement_ : cursor(position, position + 1).peek().offset;
}

Count FileView::etypes_before(Count offset) const {
    const Count distance = offset - displacement_ - tile_->true_lower_bound();
    if (empty() || distance <= 0) return 0;
    const Count tiles = tile_->extent() > 0 ? (distance - 1) / tile_->extent() + 1 : 1;
    const Count end = std::min(tiles, max_file_offset / tile_->size()) * tile_->size();
    return round_up(first_position(offset, 0, end), etype_bytes_) / etype_bytes_;
}

bool FileView::ascends(Count first, Count end) const {
    if (tile_->shape().run_order != datatype::RunOrder::ascending) return false;
    return tile_->extent() >= tile_->true_extent() || first / tile_->size() == (end - 1) / tile_->size();
}

Count FileView::first_position(Count offset, Count first, Count end) const {
    if (first == end || offset_at(first) >= offset) return first;
    if (offset_at(end - 1) < offset) return end;
    while (first < end) {
        const Count middle = first + (end - first) / 2;
        if (offset_at(middle) < offset) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    return first;
}

datatype::Buffer FileView::map_onto(std::byte* copy, Count offset, Count end) const {
    return {coll::displaced(copy, displacement_ - offset), (end - 1) / tile_->size() + 1, tile_.get()};
}

}  // namespace weir::io

#include "datatype/typemap/run_cursor.hpp"

#include <algorithm>

namespace weir::datatype {

RunCursor::RunCursor(const Datatype& type, Count base, Count position, Count end)
    : type_(&type), base_(base), position_(position), end_(end) {
    if (!done()) descend();
}

Runs RunCursor::peek(Count max_bytes) const {
    const Loop& loop = leaf_.loop;
    const Count left = std::min(max_bytes, end_ - position_);
    if (loop.count == 1) return {leaf_.offset + leaf_done_, std::min(loop.size - leaf_done_, left)};
    const Count repeat = leaf_done_ / loop.size;
    const Count within = leaf_done_ % loop.size;
    const Count offset = leaf_.offset + repeat * loop.stride + within;
    if (within > 0 || left < loop.size) return {offset, std::min(loop.size - within, left)};
    return {offset, loop.size, std::min(loop.count - repeat, left / loop.size), loop.stride};
}

void RunCursor::advance(Count bytes) {
    position_ += bytes;
    leaf_done_ += bytes;
    if (done() || leaf_done_ < leaf_.loop.bytes()) return;
    if (layout_ == nullptr || ++index_ == layout_->positions.size()) return descend();
    leaf_ = layout_->loop_at(index_);
    leaf_.offset += layout_base_;
    leaf_done_ = 0;
    if (leaf_.loop.body != nullptr) descend();
}

void RunCursor::descend() {
    leaf_ = type_->shape().root;
    leaf_.offset += base_;
    leaf_done_ = position_;
    layout_ = nullptr;
    const auto skip_repeats = [this](Count size, Count stride) {
        leaf_.offset += leaf_done_ / size * stride;
        leaf_done_ %= size;
    };
    if (const auto all = leaf_.loop.repeated((end_ - 1) / type_->size() + 1, type_->extent())) {
        leaf_.loop = *all;
    } else {
        skip_repeats(type_->size(), type_->extent());
    }
    while (leaf_.loop.body != nullptr) {
        skip_repeats(leaf_.loop.size, leaf_.loop.stride);
        layout_ = &leaf_.loop.body->jump_to(leaf_done_, 1, leaf_.offset);
        layout_base_ = leaf_.offset;
        index_ = layout_->index_at(leaf_done_);
        leaf_done_ -= layout_->packed_start(index_);
        leaf_ = layout_->loop_at(index_);
        leaf_.offset += layout_base_;
    }
}

}  // namespace weir::datatype

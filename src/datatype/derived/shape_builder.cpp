#include "datatype/derived/shape_builder.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "datatype/derived/checked_math.hpp"

namespace weir::datatype {
namespace {

/// A short nested layout is copied into its parent, which packs faster. The limit keeps long lists compact.
constexpr std::size_t max_inlined_loops = 32;

class DerivedType final : public Datatype {
public:
    DerivedType(const Shape& shape, Contents contents, ShapeBuilder storage) noexcept
        : Datatype(shape, &owned_contents_), owned_contents_(std::move(contents)), storage_(std::move(storage)) {}

    /// Freeing a type releases its older types. They queue here, so that nesting of any depth needs no recursion.
    static void operator delete(DerivedType* type, std::destroying_delete_t /*tag*/) {
        static DerivedType* to_free = nullptr;
        static bool draining = false;
        type->next_to_free_ = std::exchange(to_free, type);
        if (std::exchange(draining, true)) return;
        while (to_free != nullptr) {
            DerivedType* next = std::exchange(to_free, to_free->next_to_free_);
            next->~DerivedType();
            ::operator delete(next);
        }
        draining = false;
    }

private:
    Contents owned_contents_;
    ShapeBuilder storage_;
    DerivedType* next_to_free_ = nullptr;
};

/// Widens a range to cover a copy of it that lies `reach` bytes away.
void widen(Count& lower_bound, Count& extent, Count reach) {
    const Count upper_bound = checked::sum(lower_bound + extent, std::max<Count>(reach, 0));
    lower_bound = checked::sum(lower_bound, std::min<Count>(reach, 0));
    extent = checked::difference(upper_bound, lower_bound);
}

/// The run order of two ranges of data, if the second starts `distance` bytes after the first does.
RunOrder run_order_between(Count distance, Count first_true_extent, Count first_last_run_offset) {
    if (distance >= first_true_extent) return RunOrder::ascending;
    return distance >= first_last_run_offset ? RunOrder::overlapping : RunOrder::unordered;
}

/// Chooses a layout's jump. Each layout links to the largest body that it holds exactly once, which forms a chain. Jump
/// lengths follow the digits of a skew binary number, so any link is reached in a logarithmic number of steps.
Jump jump_from(const Layout& layout) {
    Jump step;
    for (std::size_t index = 0; index < layout.loops.size(); ++index) {
        const Loop& loop = layout.loops[index];
        if (loop.count != 1 || loop.body == nullptr || loop.size <= step.size) continue;
        step = {loop.body, layout.positions[index].offset, layout.packed_start(index), loop.size, 1};
    }
    if (step.target == nullptr || step.target->jump.target == nullptr) return step;
    const Jump& second = step.target->jump;
    const Jump& third = second.target->jump;
    if (second.levels != third.levels) return step;
    return {third.target, step.offset + second.offset + third.offset,
            step.packed_start + second.packed_start + third.packed_start, third.size, 1 + 2 * third.levels};
}

}  // namespace

Shape with_bounds(Shape shape, Count lower_bound, Count extent) {
    shape.lower_marker = shape.lower_bound = lower_bound;
    shape.upper_marker = checked::sum(lower_bound, extent);
    shape.extent = extent;
    return shape;
}

Shape ShapeBuilder::repeat(const Shape& shape, Count count, Count stride) {
    if (count == 0) return {};
    Shape result = shape;
    const Count reach = checked::product(count - 1, stride);
    if (shape.lower_marker) result.lower_marker = checked::sum(*shape.lower_marker, std::min<Count>(reach, 0));
    if (shape.upper_marker) result.upper_marker = checked::sum(*shape.upper_marker, std::max<Count>(reach, 0));
    if (shape.size == 0) return result;
    widen(result.true_lower_bound, result.true_extent, reach);
    // Only the size needs a check: neither the elements nor the external size can exceed it.
    result.size = checked::product(count, shape.size);
    result.elements *= count;
    result.external_size *= count;
    result.root = repeat_loop(shape.root, count, stride);
    if (count > 1)
        result.run_order =
            std::max(shape.run_order, run_order_between(stride, shape.true_extent, shape.last_run_offset));
    result.last_run_offset = result.root.loop.is_run() ? 0 : shape.last_run_offset + std::max<Count>(reach, 0);
    return result;
}

PlacedLoop ShapeBuilder::repeat_loop(const PlacedLoop& placed, Count count, Count stride) {
    if (const auto merged = placed.loop.repeated(count, stride)) return {placed.offset, *merged};
    return {placed.offset, {count, stride, placed.loop.bytes(), enclose(placed.loop)}};
}

const Layout* ShapeBuilder::enclose(const Loop& loop) {
    // All the blocks of an indexed type enclose the same loop.
    if (!layouts_.empty()) {
        const Layout& latest = layouts_.front().layout;
        if (latest.loops.size() == 1 && latest.loops[0] == loop) return &latest;
    }
    return store_layout({{0, loop.bytes()}}, {loop}, 0).body;
}

Loop ShapeBuilder::store_layout(std::vector<LoopPosition> positions, std::vector<Loop> loops, Count run_size) {
    OwnedLayout& owned = layouts_.emplace_front(OwnedLayout{std::move(positions), std::move(loops)});
    owned.positions.shrink_to_fit();
    owned.loops.shrink_to_fit();
    owned.layout = {owned.positions, owned.loops, run_size};
    owned.layout.jump = jump_from(owned.layout);
    return {.size = owned.positions.back().packed_end, .body = &owned.layout};
}

const Signature* ShapeBuilder::store_signature(std::vector<SignatureEntry> entries, const Shape& whole) {
    OwnedSignature& owned = signatures_.emplace_front(OwnedSignature{std::move(entries)});
    owned.signature = {owned.entries, whole.size, whole.elements};
    return &owned.signature;
}

TypeRef ShapeBuilder::finish(const Shape& shape, Contents contents) && {
    contents.mpich_alias = mpich_alias_of(shape, contents);
    return new DerivedType(shape, std::move(contents), std::move(*this));
}

void SequenceBuilder::append(Count displacement, const Shape& shape) {
    if (shape.lower_marker) markers_.extend_lower(checked::sum(displacement, *shape.lower_marker));
    if (shape.upper_marker) markers_.extend_upper(checked::sum(displacement, *shape.upper_marker));
    if (shape.size > 0) append_data(displacement, shape);
}

void SequenceBuilder::append_data(Count displacement, const Shape& shape) {
    const Count first_byte = checked::sum(displacement, shape.true_lower_bound);
    const Count start = data_.lower.value_or(first_byte);
    const Count true_extent = checked::difference(data_.upper.value_or(first_byte), start);
    const Count distance = checked::difference(first_byte, start);
    shape_.run_order =
        std::max({shape_.run_order, shape.run_order, run_order_between(distance, true_extent, shape_.last_run_offset)});
    shape_.last_run_offset = checked::sum(std::max<Count>(distance, 0), shape.last_run_offset);
    data_.extend_lower(first_byte);
    data_.extend_upper(checked::sum(first_byte, shape.true_extent));

    if (shape_.size == 0) {
        shape_.basic_type = shape.basic_type;
        shape_.signature = shape.signature;
    } else if (shape_.basic_type != shape.basic_type) {
        shape_.basic_type = nullptr;
    }
    shape_.size = checked::sum(shape_.size, shape.size);
    shape_.elements += shape.elements;
    shape_.external_size += shape.external_size;
    shape_.alignment = std::max(shape_.alignment, shape.alignment);

    const Count offset = displacement + shape.root.offset;
    const Loop& loop = shape.root.loop;
    if (loop.count == 1 && loop.body != nullptr &&
        positions_.size() + loop.body->positions.size() <= max_inlined_loops) {
        for (std::size_t index = 0; index < loop.body->positions.size(); ++index) {
            const PlacedLoop inner = loop.body->loop_at(index);
            append_loop({offset + inner.offset, inner.loop});
        }
    } else {
        append_loop({offset, loop});
    }
}

void SequenceBuilder::append_loop(const PlacedLoop& placed) {
    if (!positions_.empty() && placed.loop.is_run()) {
        const PlacedLoop last = current_layout().loop_at(positions_.size() - 1);
        if (last.loop.is_run() && last.offset + last.loop.size == placed.offset) {
            positions_.back().packed_end += placed.loop.size;
            if (!loops_.empty()) loops_.back().size += placed.loop.size;
            return;
        }
    }
    if (!loops_.empty() || !placed.loop.is_run()) {
        // `loops_` stays empty while there are only runs, so the earlier runs get their entries now.
        const Layout runs{.positions = positions_};
        while (loops_.size() < positions_.size()) loops_.push_back(runs.loop_at(loops_.size()).loop);
        loops_.push_back(placed.loop);
    }
    positions_.push_back({placed.offset, current_layout().packed_start(positions_.size()) + placed.loop.bytes()});
}

bool SequenceBuilder::loops_alike() const {
    const Layout layout = current_layout();
    for (std::size_t index = 1; index < positions_.size(); ++index) {
        if (layout.loop_at(index).loop != layout.loop_at(0).loop) return false;
    }
    return true;
}

std::optional<Count> SequenceBuilder::even_spacing() const {
    const Count spacing = positions_.size() > 1 ? positions_[1].offset - positions_[0].offset : 0;
    for (std::size_t index = 2; index < positions_.size(); ++index) {
        if (positions_[index].offset - positions_[index - 1].offset != spacing) return std::nullopt;
    }
    return spacing;
}

PlacedLoop SequenceBuilder::finish_root() {
    const PlacedLoop first = current_layout().loop_at(0);
    const bool alike = loops_alike();
    if (const auto spacing = even_spacing(); alike && spacing) {
        return builder_.repeat_loop(first, std::ssize(positions_), *spacing);
    }
    // Offsets count from the first loop, so that every offset is that of a byte of data and none can overflow.
    for (LoopPosition& position : positions_) position.offset -= first.offset;
    const Count run_size = alike && first.loop.is_run() ? first.loop.size : 0;
    return {first.offset, builder_.store_layout(std::move(positions_), std::move(loops_), run_size)};
}

Shape SequenceBuilder::finish() && {
    shape_.lower_marker = markers_.lower;
    shape_.upper_marker = markers_.upper;
    shape_.true_lower_bound = data_.lower.value_or(0);
    shape_.true_extent = checked::difference(data_.upper.value_or(0), shape_.true_lower_bound);
    if (shape_.size > 0) shape_.root = finish_root();
    return shape_;
}

}  // namespace weir::datatype

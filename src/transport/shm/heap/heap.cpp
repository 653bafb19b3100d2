#include "transport/shm/heap/heap.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/core/error.hpp"
#include "base/os/limits.hpp"
#include "base/os/os.hpp"

namespace weir::transport::shm {
namespace {

constexpr Count min_heap_segment = 4 * mib;
/// Freeing a block longer than this returns its pages to the host.
constexpr Count max_kept_block = 8 * mib;

/// A segment's first page holds the nonce, and keeps the gaps of adjacent segments from merging.
std::byte* first_block(const Segment& segment) { return segment.base() + os::page_bytes(); }
Count capacity_of(const Segment& segment) { return segment.bytes() - os::page_bytes(); }

/// Frees the pages even while peers map them. On failure, as for locked memory, they are freed with the segment.
void release_pages(std::byte* start, Count bytes) { os::advise(start, bytes, MADV_REMOVE); }

Segment new_heap_segment(Count least, Count preferred, MemoryPurpose purpose) {
    try {
        if (preferred > least) return Segment::create(os::page_bytes() + preferred, purpose);
    } catch (const Error&) {
        // A limit may still allow the smaller size.
    }
    return Segment::create(os::page_bytes() + least, purpose);
}

}  // namespace

std::byte* Heap::allocate(Count bytes, Count alignment, Count cap, MemoryPurpose purpose) {
    if (bytes > cap || alignment > cap) return nullptr;
    bytes = round_up(std::max<Count>(bytes, 1), cache_line);
    alignment = std::max(alignment, cache_line);
    auto gap = best_fit(bytes, alignment);
    if (gap == gaps_.end()) gap = grow(bytes + std::max<Count>(0, alignment - os::page_bytes()), cap, purpose);
    if (gap == gaps_.end()) return nullptr;

    const auto [start, length] = *gap;
    const Count skipped = padding(start, alignment);
    std::byte* block = start + skipped;
    blocks_.emplace(block, bytes);
    remove_gap(gap);
    if (start - os::page_bytes() == spare_) spare_ = nullptr;
    if (skipped > 0) add_gap(start, skipped);
    if (length > skipped + bytes) add_gap(block + bytes, length - skipped - bytes);
    return block;
}

void Heap::free(void* block) {
    const auto found = blocks_.find(static_cast<std::byte*>(block));
    if (found == blocks_.end()) fail(ErrorClass::base, "{} is not the start of a block that is allocated", block);
    auto [start, bytes] = std::pair<std::byte*, Count>(*found);
    blocks_.erase(found);
    if (bytes > max_kept_block) release_pages(start, bytes);

    if (const auto after = gaps_.find(start + bytes); after != gaps_.end()) {
        bytes += after->second;
        remove_gap(after);
    }
    if (auto before = gaps_.lower_bound(start);
        before != gaps_.begin() && (--before)->first + before->second == start) {
        start = before->first;
        bytes += before->second;
        remove_gap(before);
    }
    add_gap(start, bytes);

    const Segment& segment = *segment_of(start);
    if (bytes < capacity_of(segment)) return;
    std::byte* unused = bytes <= max_kept_block ? std::exchange(spare_, segment.base()) : segment.base();
    if (unused != nullptr) drop_segment(unused);
}

SharedAddress Heap::locate(const void* address, Count bytes) const {
    const Segment* segment = segment_of(address);
    if (segment == nullptr) return {};
    const Count offset = static_cast<const std::byte*>(address) - segment->base();
    if (offset < os::page_bytes() || bytes > segment->bytes() - offset) return {};
    return {segment->id(), nonce_of(*segment).load(std::memory_order_relaxed), offset};
}

const Segment* Heap::segment_of(const void* address) const {
    const auto* byte = static_cast<const std::byte*>(address);
    const auto after = segments_.upper_bound(byte);
    if (after == segments_.begin()) return nullptr;
    const Segment& segment = std::prev(after)->second;
    return byte - segment.base() < segment.bytes() ? &segment : nullptr;
}

Heap::Gaps::iterator Heap::best_fit(Count bytes, Count alignment) {
    // The shortest gap that is long enough may be misaligned. A gap that is longer by the alignment always fits.
    for (const Count least : {bytes, bytes + alignment - cache_line}) {
        const auto fit = gaps_by_length_.lower_bound({least, nullptr});
        if (fit == gaps_by_length_.end()) break;
        if (padding(fit->second, alignment) + bytes <= fit->first) return gaps_.find(fit->second);
    }
    return gaps_.end();
}

Heap::Gaps::iterator Heap::grow(Count bytes, Count cap, MemoryPurpose purpose) {
    if (spare_ != nullptr) drop_segment(std::exchange(spare_, nullptr));
    const Count least = round_up(bytes, os::page_bytes());
    if (least > cap - capacity_) return gaps_.end();
    // Spare capacity must not take much of a limited address space.
    const Count most = std::min(cap - capacity_, limits::address_space().value_or(INT64_MAX) / 32);
    const Count preferred = std::min(std::max(min_heap_segment, capacity_), most);
    Segment made = new_heap_segment(least, preferred / os::page_bytes() * os::page_bytes(), purpose);
    // A nonce is odd, so it never equals the zero that is read from a segment whose pages were released.
    nonce_of(made) = static_cast<std::uint32_t>(os::random_word()) | 1U;
    const std::byte* base = made.base();
    const Segment& segment = segments_.emplace(base, std::move(made)).first->second;
    capacity_ += capacity_of(segment);
    return add_gap(first_block(segment), capacity_of(segment));
}

void Heap::drop_segment(std::byte* base) {
    const Segment& segment = segments_.at(base);
    remove_gap(gaps_.find(first_block(segment)));
    capacity_ -= capacity_of(segment);
    release_pages(base, segment.bytes());
    segments_.erase(base);
}

Heap::Gaps::iterator Heap::add_gap(std::byte* start, Count bytes) {
    const auto gap = gaps_.emplace(start, bytes).first;
    gaps_by_length_.emplace(bytes, start);
    return gap;
}

void Heap::remove_gap(Gaps::iterator gap) {
    gaps_by_length_.erase({gap->second, gap->first});
    gaps_.erase(gap);
}

}  // namespace weir::transport::shm

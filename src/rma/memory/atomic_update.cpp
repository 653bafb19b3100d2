#include "rma/memory/atomic_update.hpp"

#include <algorithm>
#include <array>
#include <mutex>

namespace weir::rma {
namespace {

/// `bytes` may be a compile-time constant, which avoids the calls to memcpy and memcmp.
template <class Length>
void compare_and_swap(const CompareSwap& swap, SpinLock& lock, void* target, Length bytes) {
    // The old value goes through a temporary, since the result buffer may also be an operand.
    std::array<std::byte, CompareSwap::max_bytes> old;
    {
        const std::lock_guard guard(lock);
        std::memcpy(old.data(), target, bytes);
        if (std::memcmp(old.data(), swap.expected, bytes) == 0) std::memmove(target, swap.replacement, bytes);
    }
    std::memcpy(swap.result, old.data(), bytes);
}

}  // namespace

void Update::apply(SpinLock& lock, const Buffer& target, Count from, Count to) const {
    const std::lock_guard guard(lock);
    const auto plain = [](const Buffer* buffer) { return buffer == nullptr || buffer->dense(); };
    // The standard forbids one buffer as both operand and result, but programs do it.
    const bool in_place = operand != nullptr && result != nullptr && operand->base == result->base;
    const bool stores_packed_data = operation == Builtin::replace && result == nullptr && operand->dense();
    if (stores_packed_data && !target.dense()) {
        return datatype::unpack({operand->data() + from, static_cast<std::size_t>(to - from)}, target, from);
    }
    if (!target.dense() || !plain(operand) || !plain(result) || in_place) return apply_in_chunks(target, from, to);

    std::byte* data = target.data() + from;
    if (result != nullptr) move_bytes(result->data() + from, data, to - from);
    if (kernel) return kernel.run(operand->data() + from, data, data, to - from);
    if (operand != nullptr) move_bytes(data, operand->data() + from, to - from);
}

void Update::apply_in_chunks(const Buffer& target, Count from, Count to) const {
    constexpr Count capacity = 8 * kib;
    alignas(cache_line) std::array<std::byte, capacity> old_chunk;
    alignas(cache_line) std::array<std::byte, capacity> new_chunk;
    const Count step = capacity - capacity % kernel.unit;
    for (; from < to; from += step) {
        const Count bytes = std::min(step, to - from);
        const auto before = std::span(old_chunk).first(bytes);
        const auto after = std::span(new_chunk).first(bytes);
        if (operand != nullptr) datatype::pack(*operand, from, after);
        if (kernel || result != nullptr) datatype::pack(target, from, before);
        if (kernel) kernel.run(after.data(), before.data(), after.data(), bytes);
        if (result != nullptr) datatype::unpack(before, *result, from);
        if (operand != nullptr) datatype::unpack(after, target, from);
    }
}

void CompareSwap::apply(SpinLock& lock, void* target) const {
    if (bytes == 8) return compare_and_swap(*this, lock, target, std::integral_constant<std::size_t, 8>());
    if (bytes == 4) return compare_and_swap(*this, lock, target, std::integral_constant<std::size_t, 4>());
    compare_and_swap(*this, lock, target, bytes);
}

}  // namespace weir::rma

#include "transport/shm/joint_read.hpp"

#include <algorithm>
#include <cerrno>

#include "base/os.hpp"
#include "transport/shm/attach.hpp"

namespace weir::transport::shm {
namespace {

constexpr Count unit = 16 * kib;
constexpr Count longest_round = 512 * mib;

/// Stretches shrink, so that both end together, but not so far that the system calls would count.
std::uint16_t stretch_of(int units_left) {
    constexpr int shortest = 64 * kib / unit;
    constexpr int longest = mib / unit;
    return std::min(units_left, std::clamp(units_left / 2, shortest, longest));
}

}  // namespace

int JointRead::read(Owner owner, std::uint64_t address, std::span<std::byte> to, FunctionRef<void()> invite) {
    const volatile std::int64_t proof = os::now();
    proof_address_ = reinterpret_cast<std::uintptr_t>(&proof);
    proof_ = proof;
    for (Count offset = 0; offset < std::ssize(to); offset += longest_round) {
        source_ = address + offset;
        target_ = reinterpret_cast<std::uintptr_t>(&to[offset]);
        bytes_ = std::min(longest_round, std::ssize(to) - offset);
        rest_ = {.back = static_cast<std::uint16_t>((bytes_ + unit - 1) / unit), .owner = owner.place};
        invite();
        if (const int error = read_round(owner.process, to.subspan(offset, bytes_))) return error;
    }
    return 0;
}

/// After an error it goes on taking stretches, unread, so that the owner finds none.
int JointRead::read_round(pid_t owner, std::span<std::byte> to) {
    int error = 0;
    for (Rest rest = rest_; rest.front < rest.back || rest.in_hand > 0; rest = rest_) {
        if (rest.front == rest.back) {
            if (!outwait(owner)) return ESRCH;
            continue;
        }
        Rest next = rest;
        next.front += stretch_of(rest.back - rest.front);
        if (!rest_.compare_exchange_weak(rest, next) || error != 0) continue;
        const Count begin = rest.front * unit;
        error = read_process(owner, source_ + begin, to.subspan(begin, std::min(next.front * unit, bytes_) - begin));
    }
    return error;
}

bool JointRead::outwait(pid_t owner) const {
    constexpr os::Nanoseconds longest_yielding = 2 * os::millisecond;
    const os::Nanoseconds start = os::now();
    for (Rest rest = rest_; rest.in_hand > 0 && rest.front == rest.back; rest = rest_) {
        const os::Nanoseconds waited = os::now() - start;
        if (waited < longest_yielding) {
            os::yield();
            continue;
        }
        // The owner has been stopped, or worse.
        std::byte any{};
        if (read_process(owner, source_, {&any, 1}) == ESRCH) return false;
        os::sleep_for(std::min(waited / 8, 10 * os::millisecond));
    }
    return true;
}

/// In another PID namespace the reader's number may be a stranger's.
bool JointRead::names_the_reader(pid_t reader) const {
    std::int64_t seen = 0;
    return read_process(reader, proof_address_, std::as_writable_bytes(std::span(&seen, 1))) == 0 && seen == proof_;
}

Count JointRead::help(std::uint16_t place, pid_t reader) {
    Count written = 0;
    for (Rest rest = rest_; rest.owner == place && rest.front < rest.back; rest = rest_) {
        Rest next = rest;
        next.in_hand = stretch_of(rest.back - rest.front);
        next.back -= next.in_hand;
        if (!rest_.compare_exchange_weak(rest, next)) continue;
        const Count begin = next.back * unit;
        const std::span stretch(reinterpret_cast<const std::byte*>(source_ + begin),
                                std::min(rest.back * unit, bytes_) - begin);
        const bool done =
            (written > 0 || names_the_reader(reader)) && write_process(reader, stretch, target_ + begin) == 0;
        // What could not be written is left to the reader.
        const std::uint16_t back = done ? next.back : rest.back;
        while (!rest_.compare_exchange_weak(next, {.front = next.front, .back = back, .owner = place})) os::relax();
        if (!done) break;
        written += std::ssize(stretch);
    }
    return written;
}

}  // namespace weir::transport::shm

#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "base/count.hpp"

namespace weir::transport {

/// A part of a host's segment that groups of its ranks rent for their own use, in runs of equal lots.
class Commons {
public:
    static constexpr int lots = 64;

    /// A run of lots, by which all of its tenants find it. The default is none.
    struct Lease {
        int first = 0;
        int count = 0;
    };

    /// `rented` is shared, and has a bit for each lot.
    Commons(std::atomic<std::uint64_t>& rented, std::span<std::byte> memory) : rented_(&rented), memory_(memory) {}

    /// The memory is as its last tenants left it.
    [[nodiscard]] Lease rent(int count);
    /// False if one of its lots is taken, or another rank was renting at the same moment.
    [[nodiscard]] bool try_rent(Lease lease);
    /// A bit for each lot at which a run of so many vacant ones begins.
    [[nodiscard]] std::uint64_t vacant_runs(int count) const;
    void give_back(Lease lease) { rented_->fetch_and(~bits_of(lease), std::memory_order_release); }

    [[nodiscard]] Count lot_bytes() const { return std::ssize(memory_) / lots; }
    [[nodiscard]] std::span<std::byte> memory_of(Lease lease) const {
        return memory_.subspan(lease.first * lot_bytes(), lease.count * lot_bytes());
    }

private:
    [[nodiscard]] static std::uint64_t bits_of(Lease lease) {
        return ~std::uint64_t{0} >> (lots - lease.count) << lease.first;
    }

    std::atomic<std::uint64_t>* rented_;
    std::span<std::byte> memory_;
};

}  // namespace weir::transport

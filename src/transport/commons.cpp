#include "transport/commons.hpp"

#include <bit>

namespace weir::transport {

std::uint64_t Commons::vacant_runs(int count) const {
    const std::uint64_t vacant = ~rented_->load(std::memory_order_relaxed);
    std::uint64_t starts = vacant;
    for (int lot = 1; lot < count; ++lot) starts &= vacant >> lot;
    return starts;
}

bool Commons::try_rent(Lease lease) {
    std::uint64_t rented = rented_->load(std::memory_order_relaxed);
    return (rented & bits_of(lease)) == 0 &&
           rented_->compare_exchange_strong(rented, rented | bits_of(lease), std::memory_order_acquire);
}

Commons::Lease Commons::rent(int count) {
    while (const std::uint64_t starts = vacant_runs(count)) {
        const Lease lease{std::countr_zero(starts), count};
        if (try_rent(lease)) return lease;
    }
    return {};
}

}  // namespace weir::transport

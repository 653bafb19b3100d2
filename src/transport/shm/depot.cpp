#include "transport/shm/depot.hpp"

#include <bit>

namespace weir::transport::shm {

Commons::Lease Depot::rent(Count bytes) {
    constexpr int most_lots = 4;
    if (bytes > most_lots * commons_.lot_bytes()) return {};
    const auto count = static_cast<int>((bytes - 1) / commons_.lot_bytes() + 1);
    while (true) {
        const std::uint64_t starts = commons_.vacant_runs(count) >> first_lot << first_lot;
        if (starts == 0) return {};
        const std::uint64_t best = (starts & warm_) != 0 ? starts & warm_ : starts;
        const Commons::Lease lease{(own_lot_ + std::countr_zero(std::rotr(best, own_lot_))) % Commons::lots, count};
        warm_ &= ~(std::uint64_t{1} << lease.first);
        if (commons_.try_rent(lease)) return lease;
    }
}

}  // namespace weir::transport::shm

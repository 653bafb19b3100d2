#pragma once

namespace weir::transport::shm {

/// The core of a crowded host on which a rank does best: neighbours share a cache, and no core has two ranks more than
/// another. The rank is not bound to it.
class HomeCore {
public:
    /// Which of so many cores that is. Rank 0, which often has the most to do, gets the least company.
    [[nodiscard]] static int index_for(int local_rank, int ranks, int cores) {
        return ((local_rank + 1) * cores - 1) / ranks;
    }

    /// None.
    HomeCore() = default;
    /// None too, unless the calling thread may use exactly the host's `cores`.
    HomeCore(int local_rank, int ranks, int cores);

    [[nodiscard]] bool exists() const { return core_ >= 0; }
    [[nodiscard]] bool is_off_core() const;
    /// Moves the calling thread there, unless it has been bound meanwhile. Its affinity ends as it was.
    void migrate();

private:
    int core_ = -1;
    int cores_ = 0;
};

}  // namespace weir::transport::shm

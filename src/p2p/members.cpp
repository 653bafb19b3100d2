#include "p2p/members.hpp"

#include <algorithm>
#include <numeric>

namespace weir::p2p {

Members::Members(std::vector<ProcessId> processes) : size_(static_cast<int>(processes.size())) {
    if (size_ > 0) first_ = processes[0];
    if (size_ > 1) stride_ = processes[1].rank - first_.rank;
    for (int rank = 1; rank < size_; ++rank) {
        if (processes[rank].job != first_.job || processes[rank].rank - processes[rank - 1].rank != stride_) {
            listed_ = std::move(processes);
            return;
        }
    }
}

std::optional<int> Members::rank_of(ProcessId process) const {
    if (listed_.empty()) {
        const int distance = process.rank - first_.rank;
        const int rank = distance / stride_;
        if (process.job != first_.job || distance % stride_ != 0 || rank < 0 || rank >= size_) return std::nullopt;
        return rank;
    }
    if (sorted_.empty()) {
        sorted_.resize(listed_.size());
        std::iota(sorted_.begin(), sorted_.end(), 0);
        std::sort(sorted_.begin(), sorted_.end(), [&](int a, int b) { return listed_[a] < listed_[b]; });
    }
    const auto found =
        std::partition_point(sorted_.begin(), sorted_.end(), [&](int rank) { return listed_[rank] < process; });
    if (found == sorted_.end() || listed_[*found] != process) return std::nullopt;
    return *found;
}

}  // namespace weir::p2p

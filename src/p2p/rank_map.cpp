#include "p2p/rank_map.hpp"

#include <algorithm>
#include <numeric>

namespace weir::p2p {

RankMap::RankMap(std::vector<ProcessId> processes) : size_(static_cast<int>(processes.size())) {
    if (size_ > 0) first_ = processes[0];
    if (size_ > 1) stride_ = processes[1].rank - first_.rank;
    for (int rank = 1; rank < size_; ++rank) {
        if (processes[rank].job != first_.job || processes[rank].rank - processes[rank - 1].rank != stride_) {
            processes_ = std::move(processes);
            return;
        }
    }
}

std::optional<int> RankMap::rank_of(ProcessId process) const {
    if (processes_.empty()) {
        const int distance = process.rank - first_.rank;
        const int rank = distance / stride_;
        if (process.job != first_.job || distance % stride_ != 0 || rank < 0 || rank >= size_) return std::nullopt;
        return rank;
    }
    if (sorted_.empty()) {
        sorted_.resize(processes_.size());
        std::iota(sorted_.begin(), sorted_.end(), 0);
        std::sort(sorted_.begin(), sorted_.end(), [&](int a, int b) { return processes_[a] < processes_[b]; });
    }
    const auto found =
        std::partition_point(sorted_.begin(), sorted_.end(), [&](int rank) { return processes_[rank] < process; });
    if (found == sorted_.end() || processes_[*found] != process) return std::nullopt;
    return *found;
}

}  // namespace weir::p2p

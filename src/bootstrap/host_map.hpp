#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace weir::bootstrap {

/// Which host each rank of a job is on. Hosts count from 0. A regular placement takes constant memory.
class HostMap {
public:
    /// All ranks on one host.
    explicit HostMap(int ranks) : HostMap({{0, 1, ranks}}, ranks) {}
    /// The host of each rank, in rank order.
    explicit HostMap(std::span<const int> hosts);

    /// Reads PMI_process_mapping, as in "(vector,(0,2,4),(2,1,1))": first host, hosts, and ranks on each. The blocks
    /// repeat until every rank has a host, and "[(0,1,2),(1,1,1)]x3" repeats some of them. Nothing for malformed text.
    static std::optional<HostMap> parse(std::string_view mapping, int ranks);

    [[nodiscard]] int host_of(int rank) const;
    [[nodiscard]] bool one_host() const { return one_host_; }
    /// The ranks on the host of `rank`, in rising order.
    [[nodiscard]] std::vector<int> ranks_on_same_host(int rank) const;

private:
    struct Block {
        int first_host = 0;
        int hosts = 0;
        int ranks_per_host = 0;
        int first_rank = 0;
    };

    HostMap(std::vector<Block> blocks, int ranks);

    static std::vector<Block> blocks_of(std::span<const int> hosts);

    std::vector<Block> blocks_;
    int ranks_;
    /// The ranks in one pass over the blocks.
    int period_ = 0;
    bool one_host_ = true;
};

}  // namespace weir::bootstrap

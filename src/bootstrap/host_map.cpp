#include "bootstrap/host_map.hpp"

#include <algorithm>
#include <charconv>
#include <climits>

#include "base/core/count.hpp"

namespace weir::bootstrap {
namespace {

bool take_word(std::string_view& rest, std::string_view word) {
    if (!rest.starts_with(word)) return false;
    rest.remove_prefix(word.size());
    return true;
}

bool take_number(std::string_view& rest, int& number, int least) {
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
    rest = {end, rest.end()};
    return error == std::errc() && number >= least;
}

}  // namespace

HostMap::HostMap(std::span<const int> hosts) : HostMap(blocks_of(hosts), static_cast<int>(hosts.size())) {}

HostMap::HostMap(std::vector<Block> blocks, int ranks) : ranks_(ranks) {
    for (Block& block : blocks) {
        if (period_ == ranks) break;
        const Count placed = std::min<Count>(ranks - period_, Count{block.hosts} * block.ranks_per_host);
        one_host_ = one_host_ && placed <= block.ranks_per_host && block.first_host == blocks.front().first_host;
        block.first_rank = period_;
        period_ += static_cast<int>(placed);
        blocks_.push_back(block);
    }
}

std::vector<HostMap::Block> HostMap::blocks_of(std::span<const int> hosts) {
    std::vector<Block> blocks;
    for (auto run = hosts.begin(); run != hosts.end();) {
        const auto end = std::find_if(run, hosts.end(), [&](int host) { return host != *run; });
        const auto length = static_cast<int>(end - run);
        Block* last = blocks.empty() ? nullptr : &blocks.back();
        if (last != nullptr && last->ranks_per_host == length && last->first_host + last->hosts == *run) {
            ++last->hosts;
        } else {
            blocks.push_back({*run, 1, length});
        }
        run = end;
    }
    return blocks;
}

std::optional<HostMap> HostMap::parse(std::string_view mapping, int ranks) {
    if (!take_word(mapping, "(vector")) return std::nullopt;
    std::vector<Block> blocks;
    std::size_t repeat_from = 0;
    while (take_word(mapping, ",")) {
        if (take_word(mapping, "[")) repeat_from = blocks.size();
        Block& block = blocks.emplace_back();
        if (!take_word(mapping, "(") || !take_number(mapping, block.first_host, 0) || !take_word(mapping, ",") ||
            !take_number(mapping, block.hosts, 1) || !take_word(mapping, ",") ||
            !take_number(mapping, block.ranks_per_host, 1) || !take_word(mapping, ")") ||
            block.hosts > INT_MAX - block.first_host) {
            return std::nullopt;
        }
        if (!take_word(mapping, "]x")) continue;
        int times = 0;
        if (!take_number(mapping, times, 1)) return std::nullopt;
        // Every block holds a rank, so blocks beyond the number of ranks would never be used.
        const std::vector<Block> repeated(blocks.begin() + static_cast<Count>(repeat_from), blocks.end());
        while (--times > 0 && static_cast<Count>(blocks.size()) < ranks) {
            blocks.insert(blocks.end(), repeated.begin(), repeated.end());
        }
    }
    if (mapping != ")" || blocks.empty()) return std::nullopt;
    return HostMap(std::move(blocks), ranks);
}

int HostMap::host_of(int rank) const {
    rank %= period_;
    const Block& block = *std::prev(std::upper_bound(
        blocks_.begin(), blocks_.end(), rank, [](int value, const Block& other) { return value < other.first_rank; }));
    return block.first_host + (rank - block.first_rank) / block.ranks_per_host;
}

std::vector<int> HostMap::ranks_on_same_host(int rank) const {
    const int host = host_of(rank);
    std::vector<int> same_host;
    for (Count pass = 0; pass < ranks_; pass += period_) {
        for (const Block& block : blocks_) {
            if (host < block.first_host || host - block.first_host >= block.hosts) continue;
            const Count first = pass + block.first_rank + Count{host - block.first_host} * block.ranks_per_host;
            for (Count each = first; each < std::min<Count>(ranks_, first + block.ranks_per_host); ++each) {
                same_host.push_back(static_cast<int>(each));
            }
        }
    }
    return same_host;
}

}  // namespace weir::bootstrap

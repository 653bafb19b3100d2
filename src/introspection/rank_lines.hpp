#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace weir::introspection {

/// As in "rank 3" or "ranks 0-3, 8". The ranks must be sorted.
std::string ranks_text(std::span<const int> ranks);

/// Groups the texts of many ranks, so that a report shows each text once with its ranks.
class RankLines {
public:
    struct Line {
        /// Sorted.
        std::vector<int> ranks;
        std::string words;
        /// Further ranks, whose words differ from these only in numbers.
        std::vector<int> similar_ranks;
    };

    /// Put a file and line in `ending`: texts with different endings are never similar, even if only a number differs.
    void add(int rank, const std::string& words, const std::string& ending = {});

    /// Sorted by lowest rank. Of the texts that differ only in numbers, the first `variants` get lines of their own.
    [[nodiscard]] std::vector<Line> lines(std::size_t variants) const;

private:
    std::map<std::string, std::map<std::string, std::vector<int>>> by_pattern_;
};

}  // namespace weir::introspection

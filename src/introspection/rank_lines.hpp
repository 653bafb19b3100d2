#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace weir::introspection {

/// As in "rank 3" or "ranks 0-3, 8". The ranks are in order.
std::string ranks_text(std::span<const int> ranks);

/// What many ranks say, with each text once.
class RankLines {
public:
    struct Line {
        /// In order.
        std::vector<int> ranks;
        std::string words;
        /// Further ranks, whose words differ from these only in numbers.
        std::vector<int> similar_ranks;
    };

    /// The numbers in `ending` do count, as those of a line of code do.
    void add(int rank, const std::string& words, const std::string& ending = {});

    /// In the order of their lowest ranks. Of the texts that differ only in numbers, `variants` are given in full.
    [[nodiscard]] std::vector<Line> lines(std::size_t variants) const;

private:
    std::map<std::string, std::map<std::string, std::vector<int>>> by_pattern_;
};

}  // namespace weir::introspection

#include "introspection/rank_lines.hpp"

#include <algorithm>

#include "base/core/text.hpp"

namespace weir::introspection {
namespace {

void sort_unique(std::vector<int>& ranks) {
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

void sort_by_lowest_rank(std::vector<RankLines::Line>& lines) {
    std::ranges::stable_sort(lines, {}, [](const RankLines::Line& line) { return line.ranks[0]; });
}

}  // namespace

std::string ranks_text(std::span<const int> ranks) {
    constexpr int max_ranges = 8;
    std::string list = ranks.size() == 1 ? "rank " : "ranks ";
    for (int shown = 0; !ranks.empty(); ++shown) {
        if (shown == max_ranges) return text("{} and {} more", list, ranks.size());
        std::size_t length = 1;
        while (length < ranks.size() && ranks[length] == ranks[length - 1] + 1) ++length;
        list += text("{}{}", shown > 0 ? ", " : "", ranks[0]);
        if (length > 1) list += text("-{}", ranks[length - 1]);
        ranks = ranks.subspan(length);
    }
    return list;
}

void RankLines::add(int rank, const std::string& words, const std::string& ending) {
    std::string pattern = words;
    std::erase_if(pattern, [](char character) { return character >= '0' && character <= '9'; });
    by_pattern_[pattern + ending][words + ending].push_back(rank);
}

std::vector<RankLines::Line> RankLines::lines(std::size_t variants) const {
    std::vector<Line> all;
    for (const auto& [pattern, by_words] : by_pattern_) {
        std::vector<Line> similar;
        for (const auto& [words, ranks] : by_words) sort_unique(similar.emplace_back(Line{ranks, words}).ranks);
        sort_by_lowest_rank(similar);
        for (; similar.size() > variants; similar.pop_back()) {
            std::vector<int>& similar_ranks = similar[variants - 1].similar_ranks;
            similar_ranks.insert(similar_ranks.end(), similar.back().ranks.begin(), similar.back().ranks.end());
        }
        sort_unique(similar.back().similar_ranks);
        all.insert(all.end(), similar.begin(), similar.end());
    }
    sort_by_lowest_rank(all);
    return all;
}

}  // namespace weir::introspection

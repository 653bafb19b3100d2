#include "comm/topology/dims_create.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

/// No int is the product of this many factors above 1.
constexpr int max_factors = std::numeric_limits<int>::digits;

bool power_exceeds(Count base, int exponent, Count limit) {
    Count power = 1;
    for (; exponent > 0 && power <= limit; --exponent) power *= base;
    return power > limit;
}

std::vector<int> sorted_divisors(int number) {
    std::vector<int> divisors;
    for (int divisor = 1; divisor <= number / divisor; ++divisor) {
        if (number % divisor != 0) continue;
        divisors.push_back(divisor);
        if (divisor != number / divisor) divisors.push_back(number / divisor);
    }
    std::sort(divisors.begin(), divisors.end());
    return divisors;
}

int spread(const std::vector<int>& factors) { return factors.front() - factors.back(); }

bool is_better(const std::vector<int>& first, const std::vector<int>& second) {
    if (spread(first) != spread(second)) return spread(first) < spread(second);
    return std::lexicographical_compare(second.rbegin(), second.rend(), first.rbegin(), first.rend());
}

/// Branch and bound over the descending factorisations of a number, which are tried in lexicographic order.
class FactorSearch {
public:
    FactorSearch(int number, int factors) : divisors_(sorted_divisors(number)), trial_(factors) { extend(0, number); }

    [[nodiscard]] const std::vector<int>& best() const { return best_; }

private:
    void extend(int chosen, int rest) {
        const int unchosen = static_cast<int>(trial_.size()) - chosen;
        if (unchosen == 0) {
            if (best_.empty() || is_better(trial_, best_)) best_ = trial_;
            return;
        }
        const int largest = chosen == 0 ? rest : std::min(rest, trial_[chosen - 1]);
        for (const int factor : divisors_) {
            if (factor > largest) return;
            if (rest % factor != 0 || !power_exceeds(factor, unchosen, rest - 1)) continue;
            trial_[chosen] = factor;
            if (!best_.empty()) {
                const int smallest_that_wins = trial_.front() - spread(best_);
                if (factor < smallest_that_wins) continue;
                if (power_exceeds(smallest_that_wins, unchosen - 1, rest / factor)) return;
            }
            extend(chosen + 1, rest / factor);
        }
    }

    std::vector<int> divisors_;
    std::vector<int> trial_;
    std::vector<int> best_;
};

}  // namespace

void dims_create(int nodes, std::span<int> dims) {
    if (nodes < 1) fail(ErrorClass::dims, "a grid cannot have {} nodes", nodes);
    int rest = nodes;
    int unchosen = 0;
    for (const int length : dims) {
        if (length < 0) fail(ErrorClass::dims, "a dimension cannot have the extent {}", length);
        if (length == 0) {
            ++unchosen;
        } else if (rest % length == 0) {
            rest /= length;
        } else {
            fail(ErrorClass::dims, "{} nodes are no multiple of the product of the given extents", nodes);
        }
    }
    if (unchosen == 0) {
        if (rest != 1) fail(ErrorClass::dims, "the given extents make {} nodes, not {}", nodes / rest, nodes);
        return;
    }
    const FactorSearch search(rest, std::min(unchosen, max_factors));
    auto factor = search.best().begin();
    for (int& length : dims) {
        if (length == 0) length = factor == search.best().end() ? 1 : *factor++;
    }
}

}  // namespace weir::comm

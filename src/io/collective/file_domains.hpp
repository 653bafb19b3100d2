#pragma once

#include <algorithm>
#include <array>

#include "io/collective/exchange_message.hpp"
#include "io/io_types.hpp"

namespace weir::io {

inline constexpr Count no_offset = INT64_MAX;

/// What the ranks agree on before a two-phase exchange. The agreement takes maxima, so a minimum is sent negated.
struct TwoPhaseParams {
    enum Field : std::uint8_t {
        negated_first,
        end,
        max_bytes,
        negated_buffer,
        negated_aggregators,
        stripe,
        forced,
        field_count
    };

    [[nodiscard]] Count span() const { return maxima[end] + maxima[negated_first]; }
    [[nodiscard]] bool worthwhile(int ranks) const {
        // Aggregators pass over the whole span, which does not pay if the span is over this many times the data.
        constexpr Count max_sparseness = 64;
        if (maxima[max_bytes] == 0) return false;
        return maxima[forced] != 0 || span() / ranks / max_sparseness <= maxima[max_bytes];
    }

    std::array<Count, field_count> maxima{-no_offset};
};

/// Divides the file among the aggregators: in each round they take one contiguous file domain each, in rank order.
class FileDomains {
public:
    FileDomains(const TwoPhaseParams& params, int ranks)
        : alignment_(std::max(page_bytes, params.maxima[TwoPhaseParams::stripe])),
          domain_bytes_(-params.maxima[TwoPhaseParams::negated_buffer]),
          aggregators_(-params.maxima[TwoPhaseParams::negated_aggregators]),
          spacing_(ranks / aggregators_) {
        if (domain_bytes_ < alignment_) alignment_ = page_bytes;
        // A short access is divided too, but into domains no smaller than an exchange message.
        const Count span = params.span() + alignment_;
        const Count even_bytes = round_up(std::max(ExchangeMessage::capacity, span / aggregators_ + 1), alignment_);
        domain_bytes_ = std::min(even_bytes, domain_bytes_ / alignment_ * alignment_);
        aggregators_ = std::min(aggregators_, span / domain_bytes_ + 1);
    }

    [[nodiscard]] Count domain_bytes() const { return domain_bytes_; }
    /// The data that remains to be moved lies from offset `first` up to `end`.
    void begin_round(Count first, Count end) {
        start_ = first / alignment_ * alignment_;
        end_ = end;
    }
    [[nodiscard]] Count end_of_round() const { return start_ + aggregators_ * domain_bytes_; }

    /// Aggregators are spread evenly over the ranks, and staggered, so that they fall on different hosts under both
    /// block and round-robin placement.
    [[nodiscard]] bool is_aggregator(int rank) const {
        const Count index = rank / spacing_;
        return index < aggregators_ && rank % spacing_ == index % spacing_;
    }

    struct Domain {
        Count offset = 0;
        Count bytes = 0;
    };
    /// Empty for a rank that has no file domain in this round.
    [[nodiscard]] Domain domain_of(int rank) const {
        if (!is_aggregator(rank)) return {};
        const Count offset = start_ + rank / spacing_ * domain_bytes_;
        return {offset, std::clamp<Count>(end_ - offset, 0, domain_bytes_)};
    }

private:
    Count alignment_;
    Count domain_bytes_;
    Count aggregators_;
    Count spacing_;
    Count start_ = 0;
    Count end_ = 0;
};

}  // namespace weir::io

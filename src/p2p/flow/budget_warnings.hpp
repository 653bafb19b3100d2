#pragma once

#include <array>
#include <string>

#include "p2p/protocol/peer_table.hpp"

namespace weir::p2p {

/// Warnings that any rank may have cause for, and that a job gives once each. Rank 0 prints them.
class BudgetWarnings {
public:
    enum Topic : int { budget_grows, sender_starves, topics };

    BudgetWarnings(PeerTable& peers, std::uint32_t job) : peers_(peers), job_(job) {}

    [[nodiscard]] bool issued(Topic topic) const { return issued_[topic]; }
    void issue(Topic topic, std::string message);

    [[nodiscard]] bool any_due() const { return due_ > 0; }
    /// Sends what rank 0's queue had no room for.
    void flush();

    /// On rank 0.
    void on_warning(int topic, std::span<const std::byte> message);

private:
    PeerTable& peers_;
    std::uint32_t job_;
    int due_ = 0;
    std::array<std::string, topics> unsent_;
    std::array<bool, topics> issued_{};
    std::array<bool, topics> printed_{};
};

}  // namespace weir::p2p

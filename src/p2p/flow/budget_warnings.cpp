#include "p2p/flow/budget_warnings.hpp"

#include "base/core/text.hpp"

namespace weir::p2p {

void BudgetWarnings::issue(Topic topic, std::string message) {
    if (std::exchange(issued_[topic], true)) return;
    message.resize(std::min<std::size_t>(message.size(), transport::common_payload));
    unsent_[topic] = std::move(message);
    ++due_;
    flush();
}

void BudgetWarnings::flush() {
    for (int topic = 0; topic < topics && due_ > 0; ++topic) {
        std::string& message = unsent_[topic];
        if (message.empty()) continue;
        Peer& root = peers_[{job_, 0}];
        const auto fill = [&](std::span<std::byte> to) { std::memcpy(to.data(), message.data(), to.size()); };
        if (!peers_.write(root, wire::FrameKind::warning, {.tag = topic}, std::ssize(message), fill)) return;
        peers_.mark_for_flush(root);
        message = {};
        --due_;
    }
}

void BudgetWarnings::on_warning(int topic, std::span<const std::byte> message) {
    if (topic < 0 || topic >= topics) fail(ErrorClass::intern, "a warning has the unknown topic {}", topic);
    if (!std::exchange(printed_[topic], true))
        print_stderr({reinterpret_cast<const char*>(message.data()), message.size()});
}

}  // namespace weir::p2p

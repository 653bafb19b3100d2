#include "transport/tcp/connection_limit.hpp"

#include <sys/resource.h>

#include "base/core/error.hpp"

namespace weir::transport::tcp {
namespace {

constexpr Count min_connections = 4;

rlimit descriptor_limits() {
    rlimit limits{};
    if (getrlimit(RLIMIT_NOFILE, &limits) != 0) fail_system("getrlimit");
    return limits;
}

}  // namespace

ConnectionLimit::ConnectionLimit()
    : soft_limit_(static_cast<Count>(std::min<rlim_t>(descriptor_limits().rlim_cur, gib))) {
    max_ = std::max(min_connections, soft_limit_ * 3 / 4 - 16);
}

bool ConnectionLimit::allows_more_than(Count connections) {
    while (max_ <= connections && raise_limit()) {
    }
    return max_ > connections;
}

bool ConnectionLimit::on_refusal(Count open) {
    if (raise_limit()) return true;
    max_ = std::min(max_, open);
    return max_ >= min_connections;
}

std::string ConnectionLimit::failure_text() const {
    return text(
        "ulimit -n allows {} descriptors, and the program leaves fewer than {} of them for connections; raise "
        "ulimit -n, or close some files",
        soft_limit_, min_connections);
}

bool ConnectionLimit::raise_limit() {
    if (at_hard_limit_) return false;
    rlimit limits = descriptor_limits();
    limits.rlim_cur = std::min(limits.rlim_max, 2 * limits.rlim_cur);
    const Count gained = static_cast<Count>(limits.rlim_cur) - soft_limit_;
    at_hard_limit_ = gained <= 0 || setrlimit(RLIMIT_NOFILE, &limits) != 0;
    if (at_hard_limit_) return false;
    soft_limit_ += gained;
    max_ += gained * 3 / 4;
    return true;
}

}  // namespace weir::transport::tcp

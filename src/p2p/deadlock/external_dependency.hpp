#pragma once

#include <cstdint>
#include <optional>
#include <set>

namespace weir::p2p {

/// A dependency on something outside this job. While any exists, the rank is never provably blocked.
class ExternalDependency {
public:
    /// With no `job`, a wait for an unknown process. With a `job`, the death of any process of that job ends this job.
    explicit ExternalDependency(std::optional<std::uint32_t> job = std::nullopt) : job_(job) {
        registry().insert(job_);
    }
    ExternalDependency(const ExternalDependency&) = delete;
    ExternalDependency& operator=(const ExternalDependency&) = delete;
    ~ExternalDependency() { registry().erase(registry().find(job_)); }

    [[nodiscard]] static bool any() { return !registry().empty(); }
    [[nodiscard]] static bool exists(std::uint32_t job) { return registry().contains(job); }

private:
    /// Never destroyed, since communicators may be freed by exit handlers.
    static std::multiset<std::optional<std::uint32_t>>& registry() {
        static auto& all = *new std::multiset<std::optional<std::uint32_t>>;
        return all;
    }

    std::optional<std::uint32_t> job_;
};

}  // namespace weir::p2p

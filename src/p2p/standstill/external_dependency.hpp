#pragma once

#include <cstdint>
#include <optional>

namespace weir::p2p {

/// A tie to something outside this job. While one exists the rank is never provably blocked.
class ExternalDependency {
public:
    /// With no job, it stands for a wait for an outsider. With one, the death of a process of that job ends this job.
    explicit ExternalDependency(std::optional<std::uint32_t> job = std::nullopt);
    ExternalDependency(const ExternalDependency&) = delete;
    ExternalDependency& operator=(const ExternalDependency&) = delete;
    ~ExternalDependency();

    [[nodiscard]] static bool any();
    [[nodiscard]] static bool exists(std::uint32_t job);

private:
    std::optional<std::uint32_t> job_;
};

}  // namespace weir::p2p

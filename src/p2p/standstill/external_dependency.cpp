#include "p2p/standstill/external_dependency.hpp"

#include <set>

namespace weir::p2p {
namespace {

/// Never destroyed, since communicators may be freed by exit handlers.
std::multiset<std::optional<std::uint32_t>>& registry() {
    static auto& all = *new std::multiset<std::optional<std::uint32_t>>;
    return all;
}

}  // namespace

ExternalDependency::ExternalDependency(std::optional<std::uint32_t> job) : job_(job) { registry().insert(job_); }
ExternalDependency::~ExternalDependency() { registry().erase(registry().find(job_)); }

bool ExternalDependency::any() { return !registry().empty(); }
bool ExternalDependency::exists(std::uint32_t job) { return registry().contains(job); }

}  // namespace weir::p2p

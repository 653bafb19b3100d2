#pragma once

#include "base/core/secret.hpp"
#include "transport/tcp/address.hpp"

namespace weir::transport::tcp {

/// How to reach a process.
struct ContactAddress {
    /// With the process's name before it, the text must fit MPI's port names.
    static constexpr std::size_t max_length = 190;
    static constexpr std::size_t max_host_length = 39;

    /// For messages only.
    std::string host;
    int port = 0;
    std::uint64_t initial_credit = 0;
    /// For other jobs, which do not have this job's secret.
    std::optional<Secret> key;
    std::vector<Address> addresses;

    static std::optional<ContactAddress> from_text(std::string_view written);
    /// Leaves out the addresses that do not fit.
    [[nodiscard]] std::string to_text() const;
};

/// The start of a host's name, with "_" for what a card or a message should not hold.
std::string sanitized_host_name(std::string_view name);

}  // namespace weir::transport::tcp

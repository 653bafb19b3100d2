#pragma once

#include "base/core/secret.hpp"
#include "transport/tcp/address.hpp"

namespace weir::transport::tcp {

/// What a process publishes so that others can connect to it over TCP.
struct ContactAddress {
    /// With the process's id before it, the text must fit in an MPI port name.
    static constexpr std::size_t max_length = 190;
    static constexpr std::size_t max_host_length = 39;

    /// For error messages only.
    std::string host;
    int port = 0;
    std::uint64_t initial_credit = 0;
    /// The secret for remote jobs, which do not know this job's secret.
    std::optional<Secret> key;
    std::vector<Address> addresses;

    static std::optional<ContactAddress> from_text(std::string_view written);
    /// Leaves out the addresses that do not fit.
    [[nodiscard]] std::string to_text() const;
};

/// Truncates a host name, and puts "_" for characters that a contact address or an error message should not hold.
std::string sanitized_host_name(std::string_view name);

}  // namespace weir::transport::tcp

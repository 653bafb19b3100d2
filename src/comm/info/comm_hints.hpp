#pragma once

#include <array>
#include <optional>
#include <string>

#include "comm/info/info.hpp"
#include "comm/session.hpp"

namespace weir::comm {

/// The hints that a communicator keeps. Other keys, and values that the standard does not define, are ignored.
class CommHints {
public:
    /// Changes the hints that `info` sets. `info` may be null.
    void update(const Info* info);
    /// `session` is the communicator's, and may be null.
    [[nodiscard]] Ref<Info> to_info(const Session* session = nullptr) const;

    /// The resource type that the communicator was split by, or empty. The view refers to a constant.
    std::string_view resource_type;

private:
    /// The standard's mpi_assert_* flags.
    std::array<bool, 5> assertions_{};
    std::optional<std::string> asserted_memory_kinds_;
};

inline constexpr std::string_view resource_type_key = "mpi_hw_resource_type";
inline constexpr std::string_view shared_memory_resource = "mpi_shared_memory";

}  // namespace weir::comm

#pragma once

#include <cstdint>

#include "comm/info.hpp"

namespace weir::comm {

/// The hints that a communicator keeps. Others, and values that the standard does not define, are ignored.
class Hints {
public:
    /// Changes those that `info` sets. It may be null.
    void update(const Info* info);
    /// Notes that the communicator was split by shared memory, for the key mpi_hw_resource_type.
    void note_shared_memory() { shared_memory_ = true; }
    [[nodiscard]] Ref<Info> to_info() const;

private:
    /// A bit for each of the standard's mpi_assert_* flags.
    std::uint8_t assertions_ = 0;
    bool shared_memory_ = false;
};

inline constexpr std::string_view resource_type_key = "mpi_hw_resource_type";
inline constexpr std::string_view shared_memory_resource = "mpi_shared_memory";

}  // namespace weir::comm

#pragma once

#include "base/call.hpp"
#include "base/core/count_array.hpp"
#include "bindings/handles/object_handles.hpp"
#include "diagnosis/check/collective_check.hpp"

namespace weir::bindings {

/// How a collective's arguments fit together.
enum class DataPattern : std::uint8_t { no_data, uniform, gather, scatter, allgather, alltoall, reduce_scatter };

/// One direction of a collective, as the program passed it. Nothing is checked yet.
struct RawBuffer {
    const void* buffer = nullptr;
    Count count = 0;
    std::optional<CountArray> counts;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    const MPI_Datatype* types = nullptr;
};

struct CollectiveArguments {
    DataPattern pattern;
    bool blocking;
    std::optional<int> root;
    const datatype::Operation* operation = nullptr;
    RawBuffer send;
    RawBuffer receive;
};

/// For WEIR_CHECK. Arguments that are not valid are left for the call itself to refuse.
[[gnu::cold]] void check_across_ranks(comm::Communicator& comm, const CollectiveArguments& arguments);

}  // namespace weir::bindings

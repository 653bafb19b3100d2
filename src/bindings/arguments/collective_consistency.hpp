#pragma once

// Describes a collective's arguments to WEIR_CHECK, which compares them across ranks.

#include "base/call.hpp"
#include "base/core/count_array.hpp"
#include "bindings/handles/object_handles.hpp"
#include "diagnosis/check/collective_check.hpp"

namespace weir::bindings {

/// Which ranks send to which, from a row's `collective` flag. In `uniform`, all ranks pass the same count and type.
/// With `unchecked`, counts and types are not compared.
enum class DataPattern : std::uint8_t { unchecked, uniform, gather, scatter, allgather, alltoall, reduce_scatter };

/// The send or the receive arguments of a collective, unchecked.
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

/// Skips arguments that are not valid, which the call itself rejects afterwards.
[[gnu::cold]] void check_across_ranks(comm::Communicator& comm, const CollectiveArguments& arguments);

}  // namespace weir::bindings

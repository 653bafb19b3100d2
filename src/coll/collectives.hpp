#pragma once

// Every collective, on intra- and intercommunicators. select.cpp chooses the algorithm, and run.hpp runs it.
// Buffers, lists of blocks, datatypes and operations must last until the coroutine ends.

#include "coll/core/blocks.hpp"
#include "coll/core/coll_context.hpp"
#include "coll/core/coroutine.hpp"

namespace weir::datatype {
class Operation;
}

namespace weir::coll {

/// MPI_ROOT and MPI_PROC_NULL: the `root` that an intercommunicator's root passes, and that the rest of its group pass.
inline constexpr int inter_root = -3;
inline constexpr int inter_proc_null = -1;

Coroutine barrier(CollContext& ctx);
Coroutine bcast(CollContext& ctx, Buffer data, int root);

/// As `longest`: the blocks are irregular, and no rank but the root knows a bound on their lengths.
inline constexpr Count lengths_differ = -1;

/// To work in place, pass this rank's own block as `mine`. Arguments that mean nothing on a rank may be empty.
/// `longest` bounds the bytes of every block, and is the same on all ranks that have blocks.
Coroutine gather(CollContext& ctx, Buffer mine, Blocks all, int root, Count longest = lengths_differ);
Coroutine scatter(CollContext& ctx, Blocks all, Buffer mine, int root, Count longest = lengths_differ);
/// `all` must be `listed()` on every rank, or on none.
Coroutine allgather(CollContext& ctx, Buffer mine, Blocks all);
Coroutine alltoall(CollContext& ctx, Blocks outgoing, Blocks incoming);
Coroutine alltoall_in_place(CollContext& ctx, Blocks blocks);
/// Every neighbourhood collective, over the team's `neighborhood`.
Coroutine neighbor_exchange(CollContext& ctx, Blocks outgoing, Blocks incoming);

/// What to reduce, and where to. The reduction is in place if `output` is the base of `input`.
struct Reduction {
    Buffer input;
    void* output = nullptr;
    const datatype::Operation* operation = nullptr;
    /// Set if the buffers hold packed elements of this type; `input.type` then gives only their size.
    const datatype::Datatype* packed_from = nullptr;

    [[nodiscard]] const datatype::Datatype& operand_type() const {
        return packed_from != nullptr ? *packed_from : *input.type;
    }
    [[nodiscard]] Buffer result() const { return {output, input.count, input.type}; }
};

Coroutine reduce(CollContext& ctx, Reduction reduction, int root);
Coroutine allreduce(CollContext& ctx, Reduction reduction);
/// `shares` cuts the input into one block for each rank of the local group, in order.
Coroutine reduce_scatter(CollContext& ctx, Reduction reduction, Blocks shares);
Coroutine scan(CollContext& ctx, Reduction reduction);
Coroutine exscan(CollContext& ctx, Reduction reduction);

}  // namespace weir::coll

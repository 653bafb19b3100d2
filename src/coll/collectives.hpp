#pragma once

// Every collective, for teams of one group and of two. run.hpp has the ways to run them.
// Buffers, lists of blocks, datatypes and operations must last until the routine ends.

#include "coll/core/blocks.hpp"
#include "coll/core/coll_context.hpp"
#include "coll/core/coroutine.hpp"

namespace weir::datatype {
class Operation;
}

namespace weir::coll {

/// Roots on a team of two groups, for the root itself and for the rest of its group.
inline constexpr int inter_root = -3;
inline constexpr int inter_proc_null = -1;

Coroutine barrier(CollContext& ctx);
Coroutine bcast(CollContext& ctx, Buffer data, int root);

/// In place of the length that no block of a gather or a scatter exceeds, if only the root knows that.
inline constexpr Count lengths_differ = -1;

/// To work in place, pass this rank's own block as `mine`. Arguments that mean nothing on a rank may be empty.
/// `longest` is in bytes, and the same on all ranks that have blocks.
Coroutine gather(CollContext& ctx, Buffer mine, Blocks all, int root, Count longest = lengths_differ);
Coroutine scatter(CollContext& ctx, Blocks all, Buffer mine, int root, Count longest = lengths_differ);
/// The blocks are listed on every rank, or on none.
Coroutine allgather(CollContext& ctx, Buffer mine, Blocks all);
Coroutine alltoall(CollContext& ctx, Blocks outgoing, Blocks incoming);
Coroutine alltoall_in_place(CollContext& ctx, Blocks blocks);
/// Every neighbourhood collective, over the team's `neighborhood`.
Coroutine neighbor_exchange(CollContext& ctx, Blocks outgoing, Blocks incoming);

/// What to reduce, and where to. It works in place if `output` is the base of `input`.
struct Reduction {
    Buffer input;
    void* output = nullptr;
    const datatype::Operation* operation = nullptr;
    /// Set if the buffers hold packed elements of this type, for which their own only stands in.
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

#include "bindings/arguments/collective_consistency.hpp"

namespace weir::bindings {
namespace {

using diagnosis::CollectiveCall;

/// The count and type of block `index`. Empty if the arguments are not valid.
std::optional<CollectiveCall::Data> block_of(const RawBuffer& side, int index) {
    if (side.counts && side.counts->data() == nullptr) return std::nullopt;
    const Count count = side.counts ? (*side.counts)[index] : side.count;
    if (count == 0) return {{0, &datatype::byte_type()}};
    const auto* type = find_object<const datatype::Datatype>(side.types != nullptr ? side.types[index] : side.type);
    if (Count bytes = 0; type == nullptr || count < 0 || __builtin_mul_overflow(count, type->size(), &bytes))
        return std::nullopt;
    return {{count, type}};
}

Count bytes_in(const RawBuffer& side, int index) {
    const std::optional<CollectiveCall::Data> block = block_of(side, index);
    return block ? block->count * block->type->size() : 0;
}

void add_equal_blocks(CollectiveCall& call, const CollectiveArguments& arguments, bool is_root) {
    const auto& [pattern, blocking, root, operation, send, receive] = arguments;
    if (pattern == DataPattern::uniform) {
        call.sent = block_of(send, 0);
        return;
    }
    if (send.buffer != MPI_IN_PLACE && (is_root || pattern != DataPattern::scatter)) call.sent = block_of(send, 0);
    if (receive.buffer != MPI_IN_PLACE && (is_root || pattern != DataPattern::gather))
        call.received = block_of(receive, 0);
}

void add_unequal_blocks(CollectiveCall& call, const CollectiveArguments& arguments, int self, int ranks) {
    const auto& [pattern, blocking, root, operation, send, receive] = arguments;
    const bool in_place = (pattern == DataPattern::scatter ? receive : send).buffer == MPI_IN_PLACE;
    for (int other = 0; other < ranks; ++other) {
        if (pattern == DataPattern::reduce_scatter) {
            call.add_send(self, other, bytes_in(receive, other));
            call.add_receive(other, self, bytes_in(receive, self));
            continue;
        }
        if (in_place && other == self) continue;
        if (pattern == DataPattern::gather ? other == root : pattern != DataPattern::scatter || self == root) {
            const bool has_own = !in_place || pattern == DataPattern::scatter || pattern == DataPattern::gather;
            call.add_send(
                self, other,
                has_own ? bytes_in(send, other) : bytes_in(receive, pattern == DataPattern::allgather ? self : other));
        }
        if (pattern == DataPattern::scatter ? other == root : pattern != DataPattern::gather || self == root) {
            call.add_receive(other, self, bytes_in(receive, other));
        }
    }
}

}  // namespace

void check_across_ranks(comm::Communicator& comm, const CollectiveArguments& arguments) {
    CollectiveCall call{.blocking = arguments.blocking};
    // In the root's group of an inter-communicator, only the root's arguments mean anything.
    if (arguments.operation != nullptr && arguments.root.value_or(0) >= 0) call.operation = arguments.operation->name();
    if (arguments.root >= 0) call.root = arguments.root;
    if (!comm.inter() && arguments.pattern != DataPattern::unchecked) {
        if (arguments.send.counts || arguments.receive.counts) {
            add_unequal_blocks(call, arguments, comm.rank(), comm.size());
        } else {
            add_equal_blocks(call, arguments, arguments.root == comm.rank());
        }
    }
    diagnosis::check_collective(comm, call);
}

}  // namespace weir::bindings

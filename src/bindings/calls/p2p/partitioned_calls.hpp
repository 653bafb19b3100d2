#pragma once

#include "bindings/arguments.hpp"

namespace weir::calls {

/// The unchecked arguments that describe a partitioned buffer.
struct PartitionedArguments {
    const void* base;
    int partitions;
    Count count;
    LazyDatatype type;
};

void init_partitioned_send(const PartitionedArguments& data, int dest, int tag, comm::Communicator& comm,
                           RequestSlot slot);
void init_partitioned_receive(const PartitionedArguments& buffer, int source, int tag, comm::Communicator& comm,
                              RequestSlot slot);

void mark_range_ready(int low, int high, RequestSlot slot);
void mark_list_ready(std::span<const int> partitions, RequestSlot slot);
bool has_arrived(RequestSlot slot, int partition);

}  // namespace weir::calls

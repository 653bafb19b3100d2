#pragma once

#include "bindings/calls/collective_arguments.hpp"

namespace weir::calls {

void barrier(comm::Communicator& comm, const Form& form);
void bcast(const LazyBuffer& buffer, int root, comm::Communicator& comm, const Form& form);

void gather(const LazyBuffer& send, const LazyBlocks& receive, int root, comm::Communicator& comm, const Form& form);
void scatter(const LazyBlocks& send, const LazyBuffer& receive, int root, comm::Communicator& comm, const Form& form);
void allgather(const LazyBuffer& send, const LazyBlocks& receive, comm::Communicator& comm, const Form& form);
void alltoall(const LazyBlocks& send, const LazyBlocks& receive, comm::Communicator& comm, const Form& form);

void neighbor_allgather(const LazyBuffer& send, const LazyBlocks& receive, comm::Communicator& comm, const Form& form);
void neighbor_alltoall(const LazyBlocks& send, const LazyBlocks& receive, comm::Communicator& comm, const Form& form);

/// The unchecked arguments that all reductions share.
struct Operands {
    const void* send;
    void* receive;
    LazyDatatype type;
    const datatype::Operation& operation;
};

void reduce(const Operands& operands, Count count, int root, comm::Communicator& comm, const Form& form);
void allreduce(const Operands& operands, Count count, comm::Communicator& comm, const Form& form);
void reduce_scatter_block(const Operands& operands, Count count, comm::Communicator& comm, const Form& form);
void reduce_scatter(const Operands& operands, const LazyCounts& counts, comm::Communicator& comm, const Form& form);
void scan(const Operands& operands, Count count, comm::Communicator& comm, const Form& form);
void exscan(const Operands& operands, Count count, comm::Communicator& comm, const Form& form);

}  // namespace weir::calls

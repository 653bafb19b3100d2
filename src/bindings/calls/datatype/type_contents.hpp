#pragma once

// MPI_Type_get_envelope and MPI_Type_get_contents.

#include "bindings/arguments.hpp"

namespace weir::calls {

/// The constructor that made a type, and how many arguments of each sort it had.
struct TypeEnvelope {
    int combiner = MPI_COMBINER_NAMED;
    Count integers = 0;
    Count addresses = 0;
    Count large_counts = 0;
    Count datatypes = 0;
};

TypeEnvelope envelope_of(const datatype::Datatype& type);

/// Rejects a type whose constructor arguments only the large-count queries can return.
void require_small_counts(const datatype::Datatype& type);

void get_contents(const datatype::Datatype& type, std::span<int> integers, std::span<MPI_Aint> addresses,
                  std::span<MPI_Count> large_counts, DatatypeArrayOut& types);

}  // namespace weir::calls

#include "bindings/calls/comm/group_calls.hpp"

namespace weir::calls {

int checked_rank(int size, int rank, const char* name) {
    if (rank < 0 || rank >= size) fail(ErrorClass::rank, "{} is {}, and there are {} ranks", name, rank, size);
    return rank;
}

int own_rank_in(comm::Group& group) { return group.rank_of(p2p::engine().self()).value_or(MPI_UNDEFINED); }

void translate_ranks(comm::Group& from, std::span<const int> ranks, comm::Group& to, std::span<int> translated) {
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        const int rank = ranks[index];
        translated[index] =
            rank == MPI_PROC_NULL
                ? MPI_PROC_NULL
                : to.rank_of(from[checked_rank(from.size(), rank, "one of ranks1")]).value_or(MPI_UNDEFINED);
    }
}

int comparison_code(comm::CompareResult result) {
    switch (result) {
        case comm::CompareResult::identical: return MPI_IDENT;
        case comm::CompareResult::congruent: return MPI_CONGRUENT;
        case comm::CompareResult::similar: return MPI_SIMILAR;
        case comm::CompareResult::unequal: break;
    }
    return MPI_UNEQUAL;
}

}  // namespace weir::calls

#include "bindings/calls/groups.hpp"

namespace weir::calls {

int rank_below(int size, int rank, const char* label) {
    if (rank < 0 || rank >= size) fail(ErrorClass::rank, "{} is {}, and there are {} ranks", label, rank, size);
    return rank;
}

int own_rank_in(comm::Group& group) { return group.rank_of(p2p::engine().self()).value_or(MPI_UNDEFINED); }

void translate_ranks(comm::Group& from, std::span<const int> ranks, comm::Group& to, std::span<int> translated) {
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        const int rank = ranks[index];
        translated[index] =
            rank == MPI_PROC_NULL
                ? MPI_PROC_NULL
                : to.rank_of(from[rank_below(from.size(), rank, "one of ranks1")]).value_or(MPI_UNDEFINED);
    }
}

int likeness_code(comm::Likeness likeness) {
    switch (likeness) {
        case comm::Likeness::identical: return MPI_IDENT;
        case comm::Likeness::congruent: return MPI_CONGRUENT;
        case comm::Likeness::similar: return MPI_SIMILAR;
        case comm::Likeness::unequal: break;
    }
    return MPI_UNEQUAL;
}

}  // namespace weir::calls

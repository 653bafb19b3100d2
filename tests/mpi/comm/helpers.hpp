#pragma once

#include <numeric>
#include <vector>

#include "support/world.hpp"

namespace test {

using Ints = std::vector<int>;

/// A handle that a call fills in, and that is freed at the end of its scope.
template <class Handle, Handle null, int (*release)(Handle*)>
class Owned {
public:
    Owned() = default;
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() {
        if (handle_ != null) release(&handle_);
    }

    operator Handle() const { return handle_; }
    Handle* out() { return &handle_; }

private:
    Handle handle_ = null;
};

using Comm = Owned<MPI_Comm, MPI_COMM_NULL, MPI_Comm_free>;
using Group = Owned<MPI_Group, MPI_GROUP_NULL, MPI_Group_free>;
using Info = Owned<MPI_Info, MPI_INFO_NULL, MPI_Info_free>;

/// The ranks of MPI_COMM_WORLD from `first` on, in steps of `step`.
inline Ints every(int step, int first) {
    Ints ranks;
    for (int rank = first; rank >= 0 && rank < size_of(); rank += step) ranks.push_back(rank);
    return ranks;
}

inline Ints world_ranks_in(MPI_Group group) {
    Group world;
    MPI_Comm_group(MPI_COMM_WORLD, world.out());
    int size = 0;
    MPI_Group_size(group, &size);
    Ints ranks(size);
    Ints translated(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    MPI_Group_translate_ranks(group, size, ranks.data(), world, translated.data());
    return translated;
}

inline void select(const Ints& world_ranks, Group& group) {
    Group world;
    MPI_Comm_group(MPI_COMM_WORLD, world.out());
    MPI_Group_incl(world, static_cast<int>(world_ranks.size()), world_ranks.data(), group.out());
}

/// Checks which processes the communicator's ranks address: by its group, by a collective, and by a message to each.
inline void expect_partners(MPI_Comm comm, const Ints& world_ranks) {
    ASSERT_NE(comm, MPI_COMM_NULL);
    int inter = 0;
    MPI_Comm_test_inter(comm, &inter);
    Group group;
    (inter != 0 ? MPI_Comm_remote_group : MPI_Comm_group)(comm, group.out());
    ASSERT_EQ(world_ranks_in(group), world_ranks);

    const int me = rank_in();
    Ints heard(world_ranks.size(), -1);
    MPI_Allgather(&me, 1, MPI_INT, heard.data(), 1, MPI_INT, comm);
    ASSERT_EQ(heard, world_ranks);

    std::vector<MPI_Request> sends(world_ranks.size());
    const int count = static_cast<int>(sends.size());
    for (int to = 0; to < count; ++to) MPI_Isend(&me, 1, MPI_INT, to, 0, comm, &sends[to]);
    for (int from = 0; from < count; ++from) {
        int sender = -1;
        MPI_Recv(&sender, 1, MPI_INT, from, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        ASSERT_EQ(sender, world_ranks[from]);
    }
    MPI_Waitall(count, sends.data(), MPI_STATUSES_IGNORE);
}

inline int likeness(MPI_Comm first, MPI_Comm second) {
    int result = -1;
    MPI_Comm_compare(first, second, &result);
    return result;
}

}  // namespace test

#include <chrono>
#include <thread>

#include "fixtures.hpp"

namespace {

using namespace test;

/// Longer than a segment, unless there are many ranks.
int long_block() { return size_of() > 8 ? 1100 : 17'001; }

TEST(Movement, BarrierHoldsEveryRankUntilTheLastComes) {
    for (const Form form : {Form::blocking, Form::nonblocking, Form::persistent}) {
        const int late = static_cast<int>(form) % size_of();
        if (rank_in() == late) std::this_thread::sleep_for(std::chrono::milliseconds(3));
        auto came = std::chrono::steady_clock::now().time_since_epoch().count();
        COLLECTIVE(form, Barrier, Ibarrier, world);
        const auto left = std::chrono::steady_clock::now().time_since_epoch().count();
        MPI_Bcast(&came, sizeof came, MPI_BYTE, late, world);
        EXPECT_GE(left, came);
    }
}

TEST(Movement, Bcast) {
    for (const Case& c : cases(size_of() > 8 ? 20'001 : 140'001)) {
        Ints data(c.count, c.send_gaps);
        if (rank_in() == c.root) data.fill(0, c.count, first_value(c.root));
        COLLECTIVE(c.form, Bcast, Ibcast, data.data(), c.count, data.type, c.root, world);
        ASSERT_TRUE(data.holds(0, c.count, first_value(c.root)));
    }
}

TEST(Movement, ScatterAndGather) {
    const int rank = rank_in();
    for (const Case& c : cases(long_block())) {
        const int total = rank == c.root ? c.count * size_of() : 0;
        Ints all(total, c.receive_gaps);
        Ints mine(c.count, c.send_gaps);
        const bool in_place = c.in_place && rank == c.root;
        void* own = in_place ? MPI_IN_PLACE : mine.data();
        all.fill(0, total, 5);
        COLLECTIVE(c.form, Scatter, Iscatter, all.data(), c.count, all.type, own, c.count, mine.type, c.root, world);
        ASSERT_TRUE(in_place || mine.holds(0, c.count, 5 + rank * c.count));
        (in_place ? all : mine).fill(in_place ? rank * c.count : 0, c.count, 9 + rank * c.count);
        COLLECTIVE(c.form, Gather, Igather, own, c.count, mine.type, all.data(), c.count, all.type, c.root, world);
        ASSERT_TRUE(all.holds(0, total, 9));
    }
}

TEST(Movement, ScattervAndGatherv) {
    const int rank = rank_in();
    for (const Case& c : cases(long_block())) {
        const IrregularBlocks blocks(rank == c.root ? size_of() : 0,
                                     [&](int from) { return irregular_count(c.count, from); });
        const int* counts = blocks.counts.data();
        const int* offsets = blocks.displacements.data();
        const int count = irregular_count(c.count, rank);
        Ints all(blocks.span, c.receive_gaps);
        Ints mine(count, c.send_gaps);
        const bool in_place = c.in_place && rank == c.root;
        void* own = in_place ? MPI_IN_PLACE : mine.data();
        for (int to = 0; rank == c.root && to < size_of(); ++to) all.fill(offsets[to], counts[to], first_value(to));
        COLLECTIVE(c.form, Scatterv, Iscatterv, all.data(), counts, offsets, all.type, own, count, mine.type, c.root,
                   world);
        ASSERT_TRUE(in_place || mine.holds(0, count, first_value(rank)));
        (in_place ? all : mine).fill(in_place ? offsets[rank] : 0, count, first_value(rank, 1));
        COLLECTIVE(c.form, Gatherv, Igatherv, own, count, mine.type, all.data(), counts, offsets, all.type, c.root,
                   world);
        for (int from = 0; rank == c.root && from < size_of(); ++from) {
            ASSERT_TRUE(all.holds(offsets[from], counts[from], first_value(from, 1)));
            ASSERT_TRUE(all.holds(offsets[from] + counts[from], 1, Ints::untouched));
        }
    }
}

TEST(Movement, Allgather) {
    for (const Case& c : cases(long_block())) {
        Ints all(c.count * size_of(), c.send_gaps);
        Ints mine(c.count, c.receive_gaps);
        const int first = rank_in() * c.count;
        (c.in_place ? all : mine).fill(c.in_place ? first : 0, c.count, first);
        COLLECTIVE(c.form, Allgather, Iallgather, c.in_place ? MPI_IN_PLACE : mine.data(), c.count, mine.type,
                   all.data(), c.count, all.type, world);
        ASSERT_TRUE(all.holds(0, c.count * size_of(), 0));
    }
}

TEST(Movement, Allgatherv) {
    const int rank = rank_in();
    for (const Case& c : cases(long_block())) {
        const IrregularBlocks blocks(size_of(), [&](int from) { return irregular_count(c.count, from); });
        const int count = blocks.counts[rank];
        Ints all(blocks.span, c.send_gaps);
        Ints mine(count, c.receive_gaps);
        (c.in_place ? all : mine).fill(c.in_place ? blocks.displacements[rank] : 0, count, first_value(rank));
        COLLECTIVE(c.form, Allgatherv, Iallgatherv, c.in_place ? MPI_IN_PLACE : mine.data(), count, mine.type,
                   all.data(), blocks.counts.data(), blocks.displacements.data(), all.type, world);
        for (int from = 0; from < size_of(); ++from) {
            ASSERT_TRUE(all.holds(blocks.displacements[from], blocks.counts[from], first_value(from)));
        }
    }
}

TEST(Movement, Alltoall) {
    const int rank = rank_in();
    const int size = size_of();
    for (const Case& c : cases(long_block())) {
        Ints out(c.count * size, c.send_gaps);
        Ints in(c.count * size, c.receive_gaps);
        for (int to = 0; to < size; ++to) (c.in_place ? in : out).fill(to * c.count, c.count, first_value(rank, to));
        COLLECTIVE(c.form, Alltoall, Ialltoall, c.in_place ? MPI_IN_PLACE : out.data(), c.count, out.type, in.data(),
                   c.count, in.type, world);
        for (int from = 0; from < size; ++from) ASSERT_TRUE(in.holds(from * c.count, c.count, first_value(from, rank)));
    }
}

TEST(Movement, VectorFormsOfAlltoall) {
    const int rank = rank_in();
    const int size = size_of();
    for (const bool typed : {false, true}) {
        for (const Case& c : cases(long_block())) {
            const IrregularBlocks blocks(size, [&](int other) { return irregular_count(c.count, rank + other); });
            const int* counts = blocks.counts.data();
            const int* offsets = blocks.displacements.data();
            Ints out(blocks.span, c.send_gaps);
            Ints in(blocks.span, c.receive_gaps);
            for (int to = 0; to < size; ++to)
                (c.in_place ? in : out).fill(offsets[to], counts[to], first_value(rank, to));
            const void* source = c.in_place ? MPI_IN_PLACE : out.data();
            if (typed) {
                std::vector<int> out_bytes = blocks.displacements;
                std::vector<int> in_bytes = blocks.displacements;
                for (int& offset : out_bytes) offset *= out.extent();
                for (int& offset : in_bytes) offset *= in.extent();
                const std::vector<MPI_Datatype> out_types(size, out.type);
                const std::vector<MPI_Datatype> in_types(size, in.type);
                COLLECTIVE(c.form, Alltoallw, Ialltoallw, source, counts, out_bytes.data(), out_types.data(), in.data(),
                           counts, in_bytes.data(), in_types.data(), world);
            } else {
                COLLECTIVE(c.form, Alltoallv, Ialltoallv, source, counts, offsets, out.type, in.data(), counts, offsets,
                           in.type, world);
            }
            for (int from = 0; from < size; ++from)
                ASSERT_TRUE(in.holds(offsets[from], counts[from], first_value(from, rank)));
        }
    }
}

TEST(Order, BlockingAndNonblockingCollectivesMayCross) {
    const int one = 1;
    int sum = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank_in() != 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    if (rank_in() == 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(sum, size_of());
}

TEST(Movement, WideCounts) {
    const int size = size_of();
    const std::vector<MPI_Count> counts(size, 2);
    std::vector<MPI_Aint> offsets(size);
    for (int block = 0; block < size; ++block) offsets[block] = 2 * block;
    Ints out(2 * size, false);
    Ints in(2 * size, true);
    out.fill(0, 2 * size, first_value(rank_in()));
    MPI_Alltoallv_c(out.data(), counts.data(), offsets.data(), out.type, in.data(), counts.data(), offsets.data(),
                    in.type, world);
    for (int from = 0; from < size; ++from) ASSERT_TRUE(in.holds(2 * from, 2, first_value(from) + 2 * rank_in()));
}

TEST(Neighbors, GridWithShortPeriodicDimensions) {
    // Along the last two dimensions both neighbours are the same rank, or this one.
    const int pair = size_of() % 2 == 0 ? 2 : 1;
    const int extents[] = {size_of() / pair, pair, 1};
    const int periodic[] = {0, 1, 1};
    MPI_Comm grid = MPI_COMM_NULL;
    MPI_Cart_create(world, 3, extents, periodic, 0, &grid);
    int neighbors[6];
    for (int axis = 0; axis < 3; ++axis) MPI_Cart_shift(grid, axis, 1, &neighbors[2 * axis], &neighbors[2 * axis + 1]);
    for (const Case& c : cases(long_block())) {
        Ints out(6 * c.count, c.send_gaps);
        Ints in(6 * c.count, c.receive_gaps);
        Ints gathered(6 * c.count, c.receive_gaps);
        for (int side = 0; side < 6; ++side) out.fill(side * c.count, c.count, first_value(rank_in(), side));
        COLLECTIVE(c.form, Neighbor_alltoall, Ineighbor_alltoall, out.data(), c.count, out.type, in.data(), c.count,
                   in.type, grid);
        COLLECTIVE(c.form, Neighbor_allgather, Ineighbor_allgather, out.data(), c.count, out.type, gathered.data(),
                   c.count, in.type, grid);
        for (int side = 0; side < 6; ++side) {
            if (neighbors[side] == MPI_PROC_NULL) {
                ASSERT_TRUE(in.holds(side * c.count, c.count, Ints::untouched, 0));
            } else {
                ASSERT_TRUE(in.holds(side * c.count, c.count, first_value(neighbors[side], side ^ 1)));
                ASSERT_TRUE(gathered.holds(side * c.count, c.count, first_value(neighbors[side])));
            }
        }
    }
    MPI_Comm_free(&grid);
}

TEST(Neighbors, RepeatedEdgesBeyondTheInFlightLimit) {
    const int rank = rank_in();
    const int size = size_of();
    constexpr int repeats = 70;
    // Sources and destinations are in opposite orders: posting in the user's order would deadlock at the limit.
    std::vector<int> sources(repeats * size);
    for (int edge = 0; edge < repeats * size; ++edge) sources[edge] = edge / repeats;
    const std::vector<int> destinations(sources.rbegin(), sources.rend());
    const int degree = static_cast<int>(sources.size());
    MPI_Comm graph = MPI_COMM_NULL;
    MPI_Dist_graph_create_adjacent(world, degree, sources.data(), MPI_UNWEIGHTED, degree, destinations.data(),
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
    const IrregularBlocks blocks(degree, [](int edge) { return irregular_count(2, edge % repeats); });
    const int* counts = blocks.counts.data();
    const int* offsets = blocks.displacements.data();
    std::vector<MPI_Aint> bytes(offsets, offsets + degree);
    for (MPI_Aint& offset : bytes) offset *= sizeof(int);
    const std::vector<MPI_Datatype> types(degree, MPI_INT);
    const std::vector<int> ones(degree, 1);
    for (const Form form : {Form::blocking, Form::nonblocking, Form::persistent}) {
        Ints out(blocks.span, false);
        Ints in(blocks.span, true);
        Ints typed(blocks.span, false);
        Ints gathered(blocks.span, false);
        for (int edge = 0; edge < degree; ++edge) {
            out.fill(offsets[edge], counts[edge], first_value(rank, destinations[edge]) + 10 * (edge % repeats));
        }
        COLLECTIVE(form, Neighbor_alltoallv, Ineighbor_alltoallv, out.data(), counts, offsets, out.type, in.data(),
                   counts, offsets, in.type, graph);
        COLLECTIVE(form, Neighbor_alltoallw, Ineighbor_alltoallw, out.data(), counts, bytes.data(), types.data(),
                   typed.data(), counts, bytes.data(), types.data(), graph);
        COLLECTIVE(form, Neighbor_allgatherv, Ineighbor_allgatherv, &rank, 1, MPI_INT, gathered.data(), ones.data(),
                   offsets, MPI_INT, graph);
        for (int edge = 0; edge < degree; ++edge) {
            const int start = first_value(sources[edge], rank) + 10 * (edge % repeats);
            ASSERT_TRUE(in.holds(offsets[edge], counts[edge], start));
            ASSERT_TRUE(typed.holds(offsets[edge], counts[edge], start));
            ASSERT_TRUE(gathered.holds(offsets[edge], 1, sources[edge]));
        }
    }
    MPI_Comm_free(&graph);
}

/// An intercommunicator between the first third of the ranks and the rest.
class Intercomm : public testing::Test {
protected:
    void SetUp() override {
        if (size_of() == 1) GTEST_SKIP();
        const int border = (size_of() + 2) / 3;
        lower = rank_in() < border;
        MPI_Comm half = MPI_COMM_NULL;
        MPI_Comm_split(world, lower ? 0 : 1, 0, &half);
        MPI_Intercomm_create(half, 0, world, lower ? border : 0, 0, &inter);
        MPI_Comm_free(&half);
        MPI_Comm_remote_size(inter, &remote_size);
        rank = rank_in(inter);
        size = size_of(inter);
    }
    void TearDown() override {
        if (inter != MPI_COMM_NULL) MPI_Comm_free(&inter);
    }

    /// The root is the last rank of one group or the other, by the case.
    [[nodiscard]] int root_of(const Case& c) const {
        if (lower == (c.root % 2 == 0)) return remote_size - 1;
        return rank == size - 1 ? MPI_ROOT : MPI_PROC_NULL;
    }

    MPI_Comm inter = MPI_COMM_NULL;
    bool lower = false;
    int rank = 0;
    int size = 0;
    int remote_size = 0;
};

TEST_F(Intercomm, RootedMovement) {
    for (const Case& c : cases(long_block())) {
        const int root = root_of(c);
        Ints all(c.count * remote_size, c.receive_gaps);
        Ints mine(c.count, c.send_gaps);
        COLLECTIVE(c.form, Barrier, Ibarrier, inter);
        if (root == MPI_ROOT) mine.fill(0, c.count, 3);
        COLLECTIVE(c.form, Bcast, Ibcast, mine.data(), c.count, mine.type, root, inter);
        ASSERT_TRUE(root == MPI_PROC_NULL ? mine.holds(0, c.count, Ints::untouched, 0) : mine.holds(0, c.count, 3));
        all.fill(0, c.count * remote_size, 5);
        COLLECTIVE(c.form, Scatter, Iscatter, all.data(), c.count, all.type, mine.data(), c.count, mine.type, root,
                   inter);
        ASSERT_TRUE(root < 0 || mine.holds(0, c.count, 5 + rank * c.count));
        mine.fill(0, c.count, 9 + rank * c.count);
        COLLECTIVE(c.form, Gather, Igather, mine.data(), c.count, mine.type, all.data(), c.count, all.type, root,
                   inter);
        ASSERT_TRUE(all.holds(0, c.count * remote_size, root == MPI_ROOT ? 9 : 5));
    }
}

TEST_F(Intercomm, AllgatherAndAlltoall) {
    for (const Case& c : cases(long_block())) {
        Ints out(c.count * remote_size, c.send_gaps);
        Ints in(c.count * remote_size, c.receive_gaps);
        for (int to = 0; to < remote_size; ++to) out.fill(to * c.count, c.count, first_value(rank, to));
        COLLECTIVE(c.form, Alltoall, Ialltoall, out.data(), c.count, out.type, in.data(), c.count, in.type, inter);
        for (int from = 0; from < remote_size; ++from)
            ASSERT_TRUE(in.holds(from * c.count, c.count, first_value(from, rank)));
        COLLECTIVE(c.form, Allgather, Iallgather, out.data(), c.count, out.type, in.data(), c.count, in.type, inter);
        for (int from = 0; from < remote_size; ++from)
            ASSERT_TRUE(in.holds(from * c.count, c.count, first_value(from)));
    }
}

TEST_F(Intercomm, Reductions) {
    for (const Case& c : cases(2000)) {
        const int count = c.count * size * remote_size;
        const int sum_of_ranks = remote_size * (remote_size - 1) / 2;
        Ints out(count, c.receive_gaps);
        Ints in(count, c.receive_gaps);
        out.fill(0, count, rank);
        const int root = root_of(c);
        COLLECTIVE(c.form, Reduce, Ireduce, out.data(), in.data(), count, out.type, MPI_SUM, root, inter);
        ASSERT_TRUE(root != MPI_ROOT || in.holds(0, count, sum_of_ranks, remote_size));
        out.fill(0, count, rank + 1);
        COLLECTIVE(c.form, Allreduce, Iallreduce, out.data(), in.data(), count, out.type, MPI_SUM, inter);
        ASSERT_TRUE(in.holds(0, count, sum_of_ranks + remote_size, remote_size));
        const int share = count / size;
        out.fill(0, count, rank);
        COLLECTIVE(c.form, Reduce_scatter_block, Ireduce_scatter_block, out.data(), in.data(), share, out.type, MPI_SUM,
                   inter);
        ASSERT_TRUE(in.holds(0, share, sum_of_ranks + rank * share * remote_size, remote_size));
    }
}

}  // namespace

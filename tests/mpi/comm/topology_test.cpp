#include <algorithm>
#include <random>

#include "helpers.hpp"

namespace test {
namespace {

int topology_of(MPI_Comm comm) {
    int kind = -1;
    MPI_Topo_test(comm, &kind);
    return kind;
}

/// A grid of two columns, given two ranks or more. The rows are periodic, and the last of an odd number is left out.
class Grid : public testing::Test {
protected:
    Grid() { MPI_Cart_create(MPI_COMM_WORLD, 2, Ints{rows, columns}.data(), Ints{5, 0}.data(), 1, grid.out()); }

    const int columns = std::min(2, size_of());
    const int rows = size_of() / columns;
    const int row = rank_in() / columns;
    const int column = rank_in() % columns;
    const bool left_out = row == rows;
    Comm grid;
};

TEST_F(Grid, DescribesItselfAndSoDoesItsDuplicate) {
    int mapped = -1;
    MPI_Cart_map(MPI_COMM_WORLD, 2, Ints{rows, columns}.data(), Ints{1, 0}.data(), &mapped);
    EXPECT_EQ(mapped, left_out ? MPI_UNDEFINED : rank_in());
    EXPECT_EQ(topology_of(MPI_COMM_WORLD), MPI_UNDEFINED);
    ASSERT_EQ(grid == MPI_COMM_NULL, left_out);
    if (left_out) return;
    Comm copy;
    MPI_Comm_dup(grid, copy.out());
    EXPECT_EQ(topology_of(copy), MPI_CART);
    int count = 0;
    Ints dims(3, -1);
    Ints periods(3, -1);
    Ints coords(3, -1);
    MPI_Cartdim_get(copy, &count);
    MPI_Cart_get(copy, 3, dims.data(), periods.data(), coords.data());
    EXPECT_EQ(count, 2);
    EXPECT_EQ(dims, (Ints{rows, columns, -1}));
    EXPECT_EQ(periods, (Ints{1, 0, -1}));
    EXPECT_EQ(coords, (Ints{row, column, -1}));
    MPI_Cart_coords(copy, rows * columns - 1, 3, coords.data());
    EXPECT_EQ(coords, (Ints{rows - 1, columns - 1, -1}));
}

TEST_F(Grid, WrapsOnlyThePeriodicDimension) {
    if (left_out) return;
    int rank = -1;
    MPI_Cart_rank(grid, Ints{row - 3 * rows, column}.data(), &rank);
    EXPECT_EQ(rank, rank_in());
    int source = -1;
    int dest = -1;
    MPI_Cart_shift(grid, 0, 1, &source, &dest);
    EXPECT_EQ(source, (row + rows - 1) % rows * columns + column);
    EXPECT_EQ(dest, (row + 1) % rows * columns + column);
    MPI_Cart_shift(grid, 1, -1, &source, &dest);
    EXPECT_EQ(source, column + 1 < columns ? rank_in() + 1 : MPI_PROC_NULL);
    EXPECT_EQ(dest, column > 0 ? rank_in() - 1 : MPI_PROC_NULL);
}

TEST_F(Grid, IsCutIntoColumnsAndToAPoint) {
    if (left_out) return;
    Comm line;
    Comm point;
    MPI_Cart_sub(grid, Ints{1, 0}.data(), line.out());
    MPI_Cart_sub(grid, Ints{0, 0}.data(), point.out());
    Ints members = every(columns, column);
    members.resize(rows);
    expect_partners(line, members);
    Ints found(3);
    MPI_Cart_get(line, 1, &found[0], &found[1], &found[2]);
    EXPECT_EQ(found, (Ints{rows, 1, row}));
    expect_partners(point, {rank_in()});
    MPI_Cartdim_get(point, found.data());
    EXPECT_EQ(found[0], 0);
}

TEST_F(Grid, RejectsBadArguments) {
    const ErrorsReturn errors_return;
    Comm made;
    int value = 0;
    const int yes = 1;
    EXPECT_EQ(class_of(MPI_Cart_create(MPI_COMM_WORLD, 2, Ints{65536, 65536}.data(), Ints{0, 0}.data(), 0, made.out())),
              MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Cart_create(MPI_COMM_WORLD, 1, &value, &yes, 0, made.out())), MPI_ERR_DIMS);
    EXPECT_EQ(class_of(MPI_Cartdim_get(MPI_COMM_WORLD, &value)), MPI_ERR_TOPOLOGY);
    EXPECT_EQ(class_of(MPI_Dims_create(7, 2, Ints{2, 0}.data())), MPI_ERR_DIMS);
    if (left_out) return;
    MPI_Comm_set_errhandler(grid, MPI_ERRORS_RETURN);
    EXPECT_EQ(class_of(MPI_Cart_rank(grid, Ints{0, columns}.data(), &value)), MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Cart_coords(grid, rows * columns, 2, Ints(2).data())), MPI_ERR_RANK);
    EXPECT_EQ(class_of(MPI_Cart_coords(grid, 0, 1, &value)), MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Cart_shift(grid, 2, 1, &value, &value)), MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Graphdims_get(grid, &value, &value)), MPI_ERR_TOPOLOGY);
}

TEST(Graph, GivesBackWhatItWasGiven) {
    // Each node has one edge to itself and two to the next node. The last rank of several is left out.
    const int nodes = std::max(1, size_of() - 1);
    Ints index;
    Ints edges;
    for (int node = 0; node < nodes; ++node) {
        edges.insert(edges.end(), {(node + 1) % nodes, node, (node + 1) % nodes});
        index.push_back(3 * (node + 1));
    }
    Comm graph;
    int mapped = -1;
    MPI_Graph_create(MPI_COMM_WORLD, nodes, index.data(), edges.data(), 0, graph.out());
    MPI_Graph_map(MPI_COMM_WORLD, nodes, index.data(), edges.data(), &mapped);
    EXPECT_EQ(mapped, graph == MPI_COMM_NULL ? MPI_UNDEFINED : rank_in(graph));
    ASSERT_EQ(graph == MPI_COMM_NULL, rank_in() == nodes);
    if (graph == MPI_COMM_NULL) return;

    EXPECT_EQ(topology_of(graph), MPI_GRAPH);
    Ints counts(3);
    MPI_Graphdims_get(graph, &counts[0], &counts[1]);
    MPI_Graph_neighbors_count(graph, nodes - 1, &counts[2]);
    EXPECT_EQ(counts, (Ints{nodes, 3 * nodes, 3}));
    Ints index_back(nodes);
    Ints edges_back(edges.size());
    MPI_Graph_get(graph, nodes, 3 * nodes, index_back.data(), edges_back.data());
    EXPECT_EQ(index_back, index);
    EXPECT_EQ(edges_back, edges);
    Ints neighbours(3, -1);
    MPI_Graph_neighbors(graph, nodes - 1, 2, neighbours.data());
    EXPECT_EQ(neighbours, (Ints{0, nodes - 1, -1}));
}

TEST(Graph, MayBeEmptyButNotLeadOutside) {
    const ErrorsReturn errors_return;
    Comm graph;
    EXPECT_EQ(MPI_Graph_create(MPI_COMM_WORLD, 0, nullptr, nullptr, 0, graph.out()), MPI_SUCCESS);
    EXPECT_EQ(graph, MPI_COMM_NULL);
    const int one = 1;
    EXPECT_EQ(class_of(MPI_Graph_create(MPI_COMM_WORLD, 1, &one, &one, 0, graph.out())), MPI_ERR_ARG);
}

struct Side {
    Ints ranks;
    Ints weights;

    void add(int rank, int weight) {
        ranks.push_back(rank);
        weights.push_back(weight);
    }
};

void expect_neighbours(MPI_Comm graph, const Side& in, const Side& out, bool weighted) {
    EXPECT_EQ(topology_of(graph), MPI_DIST_GRAPH);
    Ints counts(3);
    MPI_Dist_graph_neighbors_count(graph, &counts[0], &counts[1], &counts[2]);
    EXPECT_EQ(counts[2] != 0, weighted);
    Side found_in{Ints(counts[0]), Ints(counts[0], -1)};
    Side found_out{Ints(counts[1]), Ints(counts[1], -1)};
    MPI_Dist_graph_neighbors(graph, counts[0], found_in.ranks.data(), found_in.weights.data(), counts[1],
                             found_out.ranks.data(), found_out.weights.data());
    EXPECT_EQ(found_in.ranks, in.ranks);
    EXPECT_EQ(found_out.ranks, out.ranks);
    EXPECT_EQ(found_in.weights, weighted ? in.weights : Ints(counts[0], -1));
    EXPECT_EQ(found_out.weights, weighted ? out.weights : Ints(counts[1], -1));
}

TEST(DistGraph, GathersEdgesThatAnyRankGives) {
    for (const int edges_per_rank : {0, 1, 7, 3000}) {
        std::mt19937 random(edges_per_rank);
        Side in;
        Side out;
        Side given;
        Ints sources;
        for (int edge = 0; edge < edges_per_rank * size_of(); ++edge) {
            const int source = static_cast<int>(random() % size_of());
            const int destination = static_cast<int>(random() % size_of());
            if (source == rank_in()) out.add(destination, edge);
            if (destination == rank_in()) in.add(source, edge);
            if (edge / edges_per_rank != rank_in()) continue;
            sources.push_back(source);
            given.add(destination, edge);
        }
        for (const bool weighted : {true, false}) {
            const int* weights = sources.empty() ? MPI_WEIGHTS_EMPTY : given.weights.data();
            Comm graph;
            MPI_Dist_graph_create(MPI_COMM_WORLD, edges_per_rank, sources.data(), Ints(edges_per_rank, 1).data(),
                                  given.ranks.data(), weighted ? weights : MPI_UNWEIGHTED, MPI_INFO_NULL, 1,
                                  graph.out());
            expect_neighbours(graph, in, out, weighted);
        }
    }
}

TEST(DistGraph, KeepsTheOrderOfAdjacentRanks) {
    const int before = (rank_in() + size_of() - 1) % size_of();
    const int after = (rank_in() + 1) % size_of();
    const Side in{{before, rank_in(), before}, {4, 0, 2}};
    const Side out{{rank_in(), after, after}, {0, 4, 2}};
    Comm graph;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, in.ranks.data(), in.weights.data(), 3, out.ranks.data(),
                                   out.weights.data(), MPI_INFO_NULL, 0, graph.out());
    expect_neighbours(graph, in, out, true);
    expect_partners(graph, every(1, 0));
}

TEST(DistGraph, RejectsBadEdges) {
    const ErrorsReturn errors_return;
    const auto create = [](int source, int degree, int destination, int weight) {
        Comm graph;
        return class_of(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &source, &degree, &destination, &weight, MPI_INFO_NULL,
                                              0, graph.out()));
    };
    EXPECT_EQ(create(size_of(), 1, 0, 0), MPI_ERR_RANK);
    EXPECT_EQ(create(0, 1, -1, 0), MPI_ERR_RANK);
    EXPECT_EQ(create(0, -1, 0, 0), MPI_ERR_ARG);
    EXPECT_EQ(create(0, 1, 0, -1), MPI_ERR_ARG);
}

}  // namespace
}  // namespace test

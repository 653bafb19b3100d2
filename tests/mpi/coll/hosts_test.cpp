// Behaviour that depends on where the ranks run. These tests come early, while no rank has made a connection.

#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>

#include "fixtures.hpp"

namespace {

using namespace test;

/// The ranks of each host, by its lowest rank. Without shared memory, each rank is a host.
std::map<int, std::vector<int>> hosts_of(MPI_Comm comm) {
    const char* shared_memory = std::getenv("WEIR_SHM");
    int leader = rank_in(comm);
    if (shared_memory == nullptr || std::string_view(shared_memory) != "off") {
        MPI_Comm host = MPI_COMM_NULL;
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Bcast(&leader, 1, MPI_INT, 0, host);
        MPI_Comm_free(&host);
    }
    std::vector<int> leaders(size_of(comm));
    MPI_Allgather(&leader, 1, MPI_INT, leaders.data(), 1, MPI_INT, comm);
    std::map<int, std::vector<int>> hosts;
    for (int rank = 0; rank < size_of(comm); ++rank) hosts[leaders[rank]].push_back(rank);
    return hosts;
}

/// What the kernel says of this rank's TCP connections.
struct Traffic {
    Traffic() {
        for (int fd = 3; fd < 1024; ++fd) {
            tcp_info info{};
            socklen_t size = sizeof info;
            if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || info.tcpi_bytes_received == 0) continue;
            ++connections;
            received += static_cast<double>(info.tcpi_bytes_received);
        }
    }

    int connections = 0;
    double received = 0;
};

TEST(Hosts, ShortCollectivesNeedLogarithmicallyManyConnections) {
    const int size = size_of();
    const int before = Traffic().connections;
    std::vector<int> out(size);
    std::vector<int> in(size);
    for (int root = 0; root < size; ++root) {
        MPI_Bcast(in.data(), 1, MPI_INT, root, world);
        MPI_Reduce(out.data(), in.data(), 1, MPI_INT, MPI_SUM, root, world);
        MPI_Gather(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, root, world);
        MPI_Scatter(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, root, world);
    }
    MPI_Barrier(world);
    MPI_Allreduce(out.data(), in.data(), size, MPI_INT, MPI_SUM, world);
    MPI_Allgather(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, world);
    MPI_Alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, world);
    MPI_Reduce_scatter_block(out.data(), in.data(), 1, MPI_INT, MPI_SUM, world);
    const int made = Traffic().connections - before;

    const auto hosts = hosts_of(world);
    // The termination detector has a tree of its own, of arity 8.
    const int detector_connections = 1 + std::clamp(size - 1 - 8 * rank_in(), 0, 8);
    const auto levels = static_cast<int>(std::bit_width(hosts.size() - 1));
    EXPECT_LE(made, (hosts.contains(rank_in()) ? 3 * levels : 0) + detector_connections);
}

TEST(Hosts, LongVectorsEnterEachHostAsFewTimesAsTheyCan) {
    const auto hosts = hosts_of(world);
    const int size = size_of();
    const int share = (1 << 16) / size;
    const int count = share * size;
    std::vector<int> out(count);
    std::vector<int> in(count);
    const auto vectors_received = [&](int length, const auto& collective) {
        MPI_Barrier(world);
        const double before = Traffic().received;
        collective();
        const double vectors = (Traffic().received - before) / (length * static_cast<double>(sizeof(int)));
        MPI_Barrier(world);
        return vectors;
    };
    const double leads = hosts.size() > 1 && hosts.contains(rank_in()) ? 1 : 0;
    constexpr double overhead = 0.2;
    const double bcast = vectors_received(count, [&] { MPI_Bcast(in.data(), count, MPI_INT, size - 1, world); });
    EXPECT_LT(bcast, leads + overhead);
    EXPECT_LT(
        vectors_received(count, [&] { MPI_Allgather(out.data(), share, MPI_INT, in.data(), share, MPI_INT, world); }),
        leads + overhead);
    EXPECT_LT(vectors_received(
                  count, [&] { MPI_Reduce_scatter_block(out.data(), in.data(), share, MPI_INT, MPI_SUM, world); }),
              2 * leads + overhead);
    for (const int length : {count, count / 6}) {
        EXPECT_LT(
            vectors_received(length, [&] { MPI_Allreduce(out.data(), in.data(), length, MPI_INT, MPI_SUM, world); }),
            2.5 * leads + overhead);
    }
}

/// Vectors repeat with this period.
constexpr int distinct_sums = 23;

double term(int rank, int index) {
    return std::sin(rank * distinct_sums + index + 1.0) * std::pow(10.0, (rank * 5 + index) % 7);
}

void add_doubles(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
    for (int index = 0; index < *count; ++index) static_cast<double*>(inout)[index] += static_cast<double*>(in)[index];
}

/// The documented order: the tree over each host's ranks, then the tree over the hosts.
std::vector<double> documented_sums(MPI_Comm comm) {
    const auto hosts = hosts_of(comm);
    std::vector<double> sums;
    for (int index = 0; index < distinct_sums; ++index) {
        std::vector<double> totals;
        for (const auto& [leader, ranks] : hosts) {
            std::vector<double> terms;
            for (const int rank : ranks) terms.push_back(term(rank, index));
            totals.push_back(tree_of(terms, std::plus()));
        }
        sums.push_back(tree_of(totals, std::plus()));
    }
    return sums;
}

void expect_documented_sums(MPI_Comm comm, MPI_Op op) {
    const int rank = rank_in(comm);
    const int size = size_of(comm);
    const std::vector<double> sums = documented_sums(comm);
    for (const int least : {distinct_sums, 2100, 20'000}) {
        const int share = (least + size - 1) / size;
        const int count = share * size;
        std::vector<double> out(count);
        for (int index = 0; index < count; ++index)
            out[index] = index < distinct_sums ? term(rank, index) : out[index - distinct_sums];
        std::vector<double> in(count);
        const auto wrong = [&](int first, int length) {
            double* values = in.data();
            int found = 0;
            for (int index = 0; index < length; ++index)
                found += values[index] != sums[(first + index) % distinct_sums];
            std::fill_n(values, length, 0.0);
            return found;
        };
        MPI_Allreduce(out.data(), in.data(), count, MPI_DOUBLE, op, comm);
        ASSERT_EQ(wrong(0, count), 0);
        MPI_Reduce_scatter_block(out.data(), in.data(), share, MPI_DOUBLE, op, comm);
        ASSERT_EQ(wrong(rank * share, share), 0);
        COLLECTIVE(Form::nonblocking, Reduce, Ireduce, out.data(), in.data(), count, MPI_DOUBLE, op, size / 2, comm);
        ASSERT_EQ(wrong(0, rank == size / 2 ? count : 0), 0);
        MPI_Scan(out.data(), in.data(), count, MPI_DOUBLE, op, comm);
        ASSERT_EQ(wrong(0, rank == size - 1 ? count : 0), 0);
    }
}

TEST(Hosts, SumsHaveTheSameBitsInEveryCall) { expect_documented_sums(world, MPI_SUM); }

TEST(Hosts, UserSumsHaveTheSameBitsWhereTheHostsInterleave) {
    MPI_Comm shuffled = MPI_COMM_NULL;
    MPI_Comm_split(world, 0, (rank_in() * 3 + 1) % 7, &shuffled);
    MPI_Op op = MPI_OP_NULL;
    MPI_Op_create(add_doubles, 1, &op);
    expect_documented_sums(shuffled, op);
    MPI_Op_free(&op);
    MPI_Comm_free(&shuffled);
}

}  // namespace

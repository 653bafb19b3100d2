#pragma once

#include <cstdint>
#include <vector>

#include "support/world.hpp"

namespace test {

inline const MPI_Comm world = MPI_COMM_WORLD;

/// The neighbours on a ring of all ranks. A lone rank is its own neighbour.
inline int next_rank() { return (rank_in() + 1) % size_of(); }
inline int previous_rank() { return (rank_in() + size_of() - 1) % size_of(); }

using Bytes = std::vector<std::uint8_t>;

/// Data that differs with the seed, and has no period that is a power of two.
inline Bytes pattern(int size, int seed) {
    constexpr int period = 251;
    Bytes bytes;
    for (int i = 0; i < period; ++i) bytes.push_back(static_cast<std::uint8_t>(i * 7 + seed * 31 + size));
    while (static_cast<int>(bytes.size()) < size) {
        const Bytes again = bytes;
        bytes.insert(bytes.end(), again.begin(), again.end());
    }
    bytes.resize(size);
    return bytes;
}

inline int count_of(const MPI_Status& status, MPI_Datatype type = MPI_BYTE) {
    int count = -1;
    MPI_Get_count(&status, type, &count);
    return count;
}

inline bool cancelled(const MPI_Status& status) {
    int flag = -1;
    MPI_Test_cancelled(&status, &flag);
    return flag != 0;
}

inline void expect_status(const MPI_Status& status, int source, int tag, int bytes) {
    EXPECT_EQ(status.MPI_SOURCE, source);
    EXPECT_EQ(status.MPI_TAG, tag);
    EXPECT_EQ(count_of(status), bytes);
    EXPECT_FALSE(cancelled(status));
}

inline MPI_Status wait(MPI_Request& request) {
    MPI_Status status;
    MPI_Wait(&request, &status);
    return status;
}

inline void wait_all(std::vector<MPI_Request>& requests) {
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

inline bool finished(MPI_Request& request) {
    int flag = -1;
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
}

inline void send_int(int value, int to, int tag, MPI_Comm comm = world) { MPI_Send(&value, 1, MPI_INT, to, tag, comm); }

inline int receive_int(int from, int tag, MPI_Comm comm = world) {
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
    return value;
}

inline MPI_Request post_int(int& value, int from, int tag, MPI_Comm comm = world) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, from, tag, comm, &request);
    return request;
}

inline MPI_Request post(Bytes& space, int from, int tag, MPI_Comm comm = world) {
    MPI_Request request;
    MPI_Irecv(space.data(), static_cast<int>(space.size()), MPI_BYTE, from, tag, comm, &request);
    return request;
}

/// Receives a message, and checks that it is `pattern(size, seed)`.
inline void expect_message(int size, int seed, int from, int tag, MPI_Comm comm = world) {
    Bytes space(size);
    MPI_Status status;
    MPI_Recv(space.data(), size, MPI_BYTE, from, tag, comm, &status);
    EXPECT_EQ(count_of(status), size);
    EXPECT_TRUE(space == pattern(size, seed)) << "in the message of " << size << " bytes with seed " << seed;
}

/// Nonblocking sends that own their data, and are waited for at the end of the scope.
class Sends {
public:
    Sends() = default;
    Sends(const Sends&) = delete;
    Sends& operator=(const Sends&) = delete;
    ~Sends() { wait_all(requests_); }

    void add(Bytes data, int to, int tag, MPI_Comm comm = world) {
        const Bytes& kept = data_.emplace_back(std::move(data));
        MPI_Isend(kept.data(), static_cast<int>(kept.size()), MPI_BYTE, to, tag, comm, &requests_.emplace_back());
    }

    void add_int(int value, int to, int tag, MPI_Comm comm = world) {
        const auto* first = reinterpret_cast<const std::uint8_t*>(&value);
        add(Bytes(first, first + sizeof value), to, tag, comm);
    }

private:
    std::vector<Bytes> data_;
    std::vector<MPI_Request> requests_;
};

/// One size for each way that a message can travel.
inline constexpr int typical_sizes[] = {0, 8, 1000, 20'000, 300'000, 1'100'000};

}  // namespace test

// Buffered sends, and the buffers that are attached for them.

#include <algorithm>

#include "support/messages.hpp"

namespace test {
namespace {

/// Too long to leave before its receive is posted.
constexpr int long_size = 1'200'000;

int buffered_send(int size, int seed, int tag, MPI_Comm comm = world) {
    Bytes data = pattern(size, seed);
    const int code = MPI_Bsend(data.data(), size, MPI_BYTE, next_rank(), tag, comm);
    std::fill(data.begin(), data.end(), 0);
    return code;
}

void expect_detached(const void* buffer, int size) {
    void* detached = nullptr;
    int detached_size = -1;
    MPI_Buffer_detach(&detached, &detached_size);
    EXPECT_EQ(detached, buffer);
    EXPECT_EQ(detached_size, size);
}

TEST(Buffered, AnUnalignedBufferHoldsAllThatTheStandardPromises) {
    for (const int size : {0, 1, 13, 20'001, long_size + 1}) {
        constexpr int messages = 9;
        const int room = messages * (size + MPI_BSEND_OVERHEAD);
        Bytes memory(room + 2, 0xee);
        MPI_Buffer_attach(&memory[1], room);
        for (int i = 0; i < messages; ++i) buffered_send(size, i, 0);
        MPI_Barrier(world);
        for (int i = 0; i < messages; ++i) expect_message(size, i, previous_rank(), 0);
        expect_detached(&memory[1], room);
        EXPECT_EQ(memory.front(), 0xee);
        EXPECT_EQ(memory.back(), 0xee);
    }
}

TEST(Buffered, RoomIsUsedAgainAsTheBufferWrapsRound) {
    Bytes memory(3 * (long_size + MPI_BSEND_OVERHEAD));
    MPI_Buffer_attach(memory.data(), static_cast<int>(memory.size()));
    const auto size_of_message = [](int i) { return long_size - i % 4 * 30'001; };
    buffered_send(size_of_message(0), 0, 0);
    for (int i = 0; i < 12; ++i) {
        if (i < 11) buffered_send(size_of_message(i + 1), i + 1, 0);
        expect_message(size_of_message(i), i, previous_rank(), 0);
        // Once its receiver has replied, a message has left the buffer.
        MPI_Sendrecv(nullptr, 0, MPI_INT, previous_rank(), 1, nullptr, 0, MPI_INT, next_rank(), 1, world,
                     MPI_STATUS_IGNORE);
    }
    expect_detached(memory.data(), static_cast<int>(memory.size()));
}

TEST(Buffered, MisuseIsRefused) {
    const ErrorsReturn errors_return;
    EXPECT_EQ(class_of(buffered_send(long_size, 0, 0)), MPI_ERR_BUFFER);
    Bytes memory(long_size + MPI_BSEND_OVERHEAD);
    const int room = static_cast<int>(memory.size());
    MPI_Buffer_attach(memory.data(), room);
    EXPECT_EQ(class_of(MPI_Buffer_attach(memory.data(), room)), MPI_ERR_BUFFER);
    EXPECT_EQ(class_of(buffered_send(room + 1, 0, 0)), MPI_ERR_BUFFER);
    EXPECT_EQ(buffered_send(long_size, 1, 0), MPI_SUCCESS);
    EXPECT_EQ(class_of(buffered_send(long_size, 2, 0)), MPI_ERR_BUFFER);
    MPI_Barrier(world);
    expect_message(long_size, 1, previous_rank(), 0);
    expect_detached(memory.data(), room);
}

TEST(Buffered, AFlushWaitsForEarlierMessagesOnly) {
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    buffered_send(long_size, 1, 1);
    MPI_Request flush;
    MPI_Buffer_iflush(&flush);
    buffered_send(long_size, 2, 2);
    EXPECT_FALSE(finished(flush));
    MPI_Barrier(world);
    expect_message(long_size, 1, previous_rank(), 1);
    wait(flush);
    MPI_Barrier(world);
    expect_message(long_size, 2, previous_rank(), 2);
    MPI_Buffer_flush();
    expect_detached(MPI_BUFFER_AUTOMATIC, 0);
}

TEST(Buffered, ACommunicatorsOwnBufferComesFirst) {
    MPI_Comm comm;
    MPI_Comm_dup(world, &comm);
    Bytes too_small(MPI_BSEND_OVERHEAD);
    Bytes memory(long_size + MPI_BSEND_OVERHEAD);
    MPI_Buffer_attach(too_small.data(), MPI_BSEND_OVERHEAD);
    MPI_Comm_attach_buffer(comm, memory.data(), static_cast<int>(memory.size()));
    for (const bool blocking : {true, false}) {
        buffered_send(long_size, 1, 0, comm);
        expect_message(long_size, 1, previous_rank(), 0, comm);
        MPI_Request flush = MPI_REQUEST_NULL;
        blocking ? MPI_Comm_flush_buffer(comm) : MPI_Comm_iflush_buffer(comm, &flush);
        wait(flush);
    }
    void* detached = nullptr;
    MPI_Count size = 0;
    MPI_Comm_detach_buffer_c(comm, &detached, &size);
    EXPECT_EQ(detached, memory.data());
    EXPECT_EQ(size, static_cast<MPI_Count>(memory.size()));
    expect_detached(too_small.data(), MPI_BSEND_OVERHEAD);
    MPI_Comm_free(&comm);
}

TEST(Buffered, FreeingACommunicatorGivesItsBufferBack) {
    MPI_Comm comm;
    MPI_Comm_dup(world, &comm);
    Bytes memory(long_size + MPI_BSEND_OVERHEAD);
    Bytes in(long_size);
    MPI_Comm_attach_buffer(comm, memory.data(), static_cast<int>(memory.size()));
    buffered_send(long_size, 3, 0, comm);
    MPI_Request receive = post(in, previous_rank(), 0, comm);
    MPI_Comm_free(&comm);
    std::fill(memory.begin(), memory.end(), 0);
    wait(receive);
    EXPECT_TRUE(in == pattern(long_size, 3));
}

}  // namespace
}  // namespace test

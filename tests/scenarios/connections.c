// Programs that look at a rank's connections, and at what moves while a rank stays outside MPI.

#include <sys/socket.h>
#include <unistd.h>

#include "job.h"

enum { MOST_DESCRIPTORS = 1024 };

static int count_connections(void) {
    int connections = 0;
    for (int descriptor = 3; descriptor < MOST_DESCRIPTORS; descriptor++) {
        struct sockaddr_storage other = {0};
        socklen_t size = sizeof other;
        if (getpeername(descriptor, (struct sockaddr*)&other, &size) == 0) connections += other.ss_family != AF_UNIX;
    }
    return connections;
}

/// Both sides send at once, so both connect at once.
static void swap_with(int distance, long round) {
    const int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;
    long mine[2] = {rank, round}, theirs[2] = {-1, -1};
    MPI_Sendrecv(mine, 2, MPI_LONG, to, 0, theirs, 2, MPI_LONG, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(theirs[0] == from && theirs[1] == round, "message");
}

/// Talks to every `stride`th rank from the next one on. Then the last rank counts its connections, of which the
/// termination detector may have made one.
static void talk(long rounds, long stride) {
    for (long round = 0; round < rounds; round++) {
        for (int distance = 1; distance < ranks; distance += (int)stride) swap_with(distance, round);
    }
    if (rank == ranks - 1) printf("connections %d\n", count_connections());
}

static void hoard_descriptors(long distance, long round) {
    while (dup(STDIN_FILENO) >= 0) {
    }
    swap_with((int)distance, round);
}

/// The sends come before the receiver has accepted the connection, and once more when it has.
static void send_and_stay_away(long messages, long tag) {
    const char* steps[][2] = {{"sent", "received"}, {"sent again", "received again"}};
    for (int step = 0; step < 2; step++) {
        if (rank == 1) stay_away_until(steps[step][0]);
        for (long i = 0; i < messages; i++) {
            long number = rank == 0 ? i : -1;
            if (rank == 0) MPI_Send(&number, 1, MPI_LONG, 1, (int)tag, MPI_COMM_WORLD);
            if (rank == 1) MPI_Recv(&number, 1, MPI_LONG, 0, (int)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            check(number == i, "message");
        }
        create_marker(steps[step][rank]);
        if (rank == 0) stay_away_until(steps[step][1]);
    }
}

static void stay_away_from_a_full_socket(long seconds, long tag) {
    const int bytes = 64 * MIB;
    char* buffer = resident(bytes);
    buffer[bytes - 1] = (char)rank;
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(buffer, bytes, MPI_CHAR, 1, (int)tag, MPI_COMM_WORLD, &request);
    } else {
        MPI_Probe(0, (int)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(buffer, bytes, MPI_CHAR, 0, (int)tag, MPI_COMM_WORLD, &request);
        sleep(seconds);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(buffer[bytes - 1] == 0, "message");
    free(buffer);
}

static void receive_while_away(long bytes, long tag) {
    char* buffer = resident(bytes);
    buffer[bytes - 1] = (char)rank;
    if (rank == 0) {
        stay_away_until("posted");
        MPI_Ssend(buffer, (int)bytes, MPI_CHAR, 1, (int)tag, MPI_COMM_WORLD);
        create_marker("sent");
    } else {
        MPI_Request request;
        MPI_Irecv(buffer, (int)bytes, MPI_CHAR, 0, (int)tag, MPI_COMM_WORLD, &request);
        create_marker("posted");
        stay_away_until("sent");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    check(buffer[bytes - 1] == 0, "message");
    free(buffer);
}

int main(int argc, char** argv) {
    const Case cases[] = {{"talk", talk},
                          {"hoard_descriptors", hoard_descriptors},
                          {"send_and_stay_away", send_and_stay_away},
                          {"stay_away_from_a_full_socket", stay_away_from_a_full_socket},
                          {"receive_while_away", receive_while_away},
                          {0}};
    return run_case(argc, argv, cases);
}

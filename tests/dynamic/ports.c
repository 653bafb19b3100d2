#include <sys/socket.h>

#include "roles.h"

static char port[MPI_MAX_PORT_NAME];

/// Prints the port's name, and serves as many clients as the argument says.
static void server(void) {
    if (rank_in(MPI_COMM_WORLD) == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        fflush(stdout);
    }
    for (long left = strtol(arguments[0], NULL, 10); left > 0; --left) {
        MPI_Comm clients;
        MPI_Comm all;
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
        MPI_Intercomm_merge(clients, 0, &all);
        talk_and_disconnect(&all);
        talk_and_disconnect(&clients);
    }
}

static void client(void) {
    MPI_Comm servers;
    MPI_Comm all;
    MPI_Comm_connect(arguments[0], MPI_INFO_NULL, size_of(MPI_COMM_WORLD) - 1, MPI_COMM_WORLD, &servers);
    MPI_Intercomm_merge(servers, 1, &all);
    CHECK(rank_in(all) == partners_in(servers) + rank_in(MPI_COMM_WORLD));
    talk_and_disconnect(&all);
    talk_and_disconnect(&servers);
}

static int refused(const char* name, MPI_Info info, MPI_Comm comm, const char* words) {
    MPI_Comm made = comm;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return fails_with(MPI_Comm_connect(name, info, 0, comm, &made), MPI_ERR_PORT, words) && made == MPI_COMM_NULL;
}

static void client_of_nobody(void) { CHECK(refused(arguments[0], MPI_INFO_NULL, MPI_COMM_WORLD, arguments[1])); }

static void patient_server(void) {
    MPI_Comm clients;
    MPI_Open_port(MPI_INFO_NULL, port);
    printf("%s\n", port);
    fflush(stdout);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, clients, MPI_STATUS_IGNORE);
}

/// Opens a port, and accepts only once the marker file exists. Then frees its clients, and never disconnects.
static void late_server(void) {
    MPI_Open_port(MPI_INFO_NULL, port);
    printf("%s\n", port);
    fflush(stdout);
    for (int found = 0; access("open", F_OK) != 0; usleep(1000)) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    for (int left = 2; left > 0; --left) {
        MPI_Comm clients;
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
        talk(clients);
        MPI_Comm_free(&clients);
    }
}

static void careless_client(void) {
    MPI_Comm servers;
    MPI_Comm_connect(arguments[0], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &servers);
    talk(servers);
}

static void client_that_dies_waiting(void) {
    ualarm(100000, 0);
    careless_client();
}

static void dying_client(void) {
    MPI_Comm servers;
    MPI_Comm_connect(arguments[0], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &servers);
    _exit(3);
}

/// Rank 0 serves rank 1, which first gives up once, and at last comes too late.
static void within_a_job(void) {
    const int serves = rank_in(MPI_COMM_WORLD) == 0;
    MPI_Comm made;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (serves) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Info hurried = info_with("timeout", "0");
    if (serves) {
        CHECK(fails_with(MPI_Comm_accept(port, hurried, 0, MPI_COMM_SELF, &made), MPI_ERR_PORT, "no client"));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (!serves) {
        CHECK(refused(port, hurried, MPI_COMM_SELF, "did not accept within 0 s"));
        CHECK(fails_with(MPI_Close_port(port), MPI_ERR_PORT, "another process"));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &made) == MPI_SUCCESS);
    talk_and_disconnect(&made);
    if (serves) {
        CHECK(MPI_Close_port(port) == MPI_SUCCESS);
        CHECK(fails_with(MPI_Close_port(port), MPI_ERR_PORT, "closed"));
    } else {
        CHECK(refused(port, MPI_INFO_NULL, MPI_COMM_SELF, "closed"));
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/// The argument is a socket, which MPI_Comm_join must leave usable.
static void joiner(void) {
    const int socket = (int)strtol(arguments[0], NULL, 10);
    MPI_Comm other;
    MPI_Comm_join(socket, &other);
    char character = 0;
    CHECK(send(socket, "x", 1, 0) == 1 && recv(socket, &character, 1, 0) == 1 && character == 'x');
    CHECK(partners_in(other) == 1);
    talk_and_disconnect(&other);
}

static void named_client(void) {
    MPI_Comm made;
    MPI_Lookup_name("../my service=1", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &made);
    talk_and_disconnect(&made);
}

/// With an argument, this role waits for a client that another launch starts.
static void names(void) {
    const char* service = "../my service=1";
    char found[MPI_MAX_PORT_NAME];
    char* words[] = {"named_client", NULL};
    MPI_Comm made;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Open_port(MPI_INFO_NULL, port);
    CHECK(fails_with(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME, "not published"));
    CHECK(MPI_Publish_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS);
    CHECK(fails_with(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE, "already"));
    if (arguments[0] == NULL) {
        MPI_Comm_spawn(program, words, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made, MPI_ERRCODES_IGNORE);
    } else {
        printf("published\n");
        fflush(stdout);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made);
    talk_and_disconnect(&made);
    CHECK(fails_with(MPI_Unpublish_name(service, MPI_INFO_NULL, "other"), MPI_ERR_SERVICE, "another port"));
    CHECK(MPI_Unpublish_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS);
    CHECK(fails_with(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE, "not published"));
    CHECK(MPI_Publish_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS);
}

int main(int argc, char** argv) {
    const struct Role roles[] = {
        ROLE(server),       ROLE(client),      ROLE(client_of_nobody), ROLE(patient_server),
        ROLE(dying_client), ROLE(late_server), ROLE(careless_client),  ROLE(client_that_dies_waiting),
        ROLE(within_a_job), ROLE(joiner),      ROLE(named_client),     ROLE(names),
        {NULL, NULL},
    };
    MPI_Init(&argc, &argv);
    run_role(roles, argv);
    MPI_Finalize();
}

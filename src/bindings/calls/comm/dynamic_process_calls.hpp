#pragma once

// Spawning, ports and name publishing. Only the root's arguments are significant, so they arrive unchecked.

#include "bindings/arguments.hpp"
#include "comm/dynamic/name_publishing.hpp"
#include "comm/dynamic/port.hpp"
#include "comm/dynamic/spawn.hpp"

namespace weir::calls {

struct SpawnArguments {
    int count;
    const char* const* executables;
    char** const* argument_lists;
    LazyInts max_procs;
    const MPI_Info* infos;
};

Ref<comm::Communicator> spawn(const SpawnArguments& arguments, int root, comm::Communicator& parents, int* codes);
Ref<comm::Communicator> accept_client(const char* port, MPI_Info info, int root, comm::Communicator& servers);
Ref<comm::Communicator> connect_to_server(const char* port, MPI_Info info, int root, comm::Communicator& clients);
Ref<comm::Communicator> join_over_socket(int socket);

void publish(std::string_view service, std::string_view port);

}  // namespace weir::calls

#include "bindings/calls/comm/dynamic_process_calls.hpp"

#include <algorithm>
#include <climits>

#include "bindings/calls/comm/comm_calls.hpp"
#include "comm/create/root_broadcast.hpp"

namespace weir::calls {
namespace {

std::vector<comm::SpawnCommand> parse_spawn_commands(const SpawnArguments& given) {
    if (given.count < 1) fail(ErrorClass::arg, "count is {}, and must be at least 1", given.count);
    const auto commands = checked_span(given.commands, given.count, "array_of_commands");
    const auto infos = checked_span(given.infos, given.count, "array_of_info");
    const auto most = given.most.get(given.count);
    std::vector<comm::SpawnCommand> orders;
    Count total = 0;
    for (int index = 0; index < given.count; ++index) {
        total += not_negative(most[index], "maxprocs", ErrorClass::arg);
        if (total > INT_MAX) fail(ErrorClass::arg, "maxprocs adds up to more than {}", INT_MAX);
        std::vector<std::string> words;
        char** word = given.argument_lists != nullptr ? given.argument_lists[index] : nullptr;
        for (; word != nullptr && *word != nullptr; ++word) words.emplace_back(*word);
        orders.emplace_back(index, std::string(checked_string(commands[index], "command")), std::move(words),
                            most[index], checked_hints(infos[index], "info"));
    }
    return orders;
}

/// How many processes of one program were asked for, and how many of them start.
struct SpawnCount {
    int most;
    int started;
};

void store_codes(int* codes, std::span<const SpawnCount> counts, bool succeeded) {
    if (codes == nullptr) return;
    for (const auto& [most, started] : counts) {
        std::fill_n(codes, most, MPI_ERR_SPAWN);
        std::fill_n(codes, succeeded ? started : 0, MPI_SUCCESS);
        codes += most;
    }
}

}  // namespace

Ref<comm::Communicator> spawn(const SpawnArguments& arguments, int root, comm::Communicator& parents, int* codes) {
    std::vector<comm::SpawnCommand> orders;
    std::vector<SpawnCount> counts;
    comm::run_on_root(intra(parents), root, [&] {
        orders = parse_spawn_commands(arguments);
        for (const comm::SpawnCommand& order : orders) counts.push_back({order.max_procs, order.program.ranks});
    });
    comm::broadcast_with_size(parents, counts, root);
    store_codes(codes, counts, false);
    Ref<comm::Communicator> children = comm::spawn(parents, root, orders);
    store_codes(codes, counts, true);
    return children;
}

Ref<comm::Communicator> accept_client(const char* port, MPI_Info info, int root, comm::Communicator& servers) {
    return comm::create_intercomm(intra(servers), root, [&] {
        return comm::accept_at(checked_string(port, "port_name"), comm::timeout_from_info(checked_hints(info, "info")));
    });
}

Ref<comm::Communicator> connect_to_server(const char* port, MPI_Info info, int root, comm::Communicator& clients) {
    return comm::create_intercomm(intra(clients), root, [&] {
        const comm::Timeout chosen = comm::timeout_from_info(checked_hints(info, "info"));
        return comm::connect_to(checked_string(port, "port_name"),
                                chosen.value_or(p2p::engine().settings().connect_timeout));
    });
}

Ref<comm::Communicator> join_over_socket(int socket) {
    const Ref<const comm::ErrorHandler> handler =
        init_state == InitState::running ? comm::self().error_handler.get()
                                         : &comm::ErrorHandler::predefined(comm::startup_info().error_action);
    const auto alone = comm::create_from_group(*comm::make_range_group(nullptr, p2p::engine().self(), 1), 0, *handler);
    return comm::create_intercomm(*alone, 0, [&] { return comm::link_over_socket(socket); });
}

void publish(std::string_view service, std::string_view port) {
    if (port.size() >= MPI_MAX_PORT_NAME) {
        fail(ErrorClass::port, "port_name has {} characters, and may have {}", port.size(), MPI_MAX_PORT_NAME - 1);
    }
    comm::publish_name(service, port);
}

}  // namespace weir::calls

#include "comm/dynamic/port.hpp"

#include <charconv>

#include "base/core/text_fields.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

// A name is the format's version, "h" or "a" for the reach, the port's number, ":" and its owner's card.
constexpr std::string_view port_prefix = "weir1:";
constexpr std::size_t port_digits = 16;

struct PortAddress {
    ProcessId owner;
    std::uint64_t port = 0;
    transport::ListenScope reach = transport::ListenScope::anywhere;
};

/// A plain pointer, since programs call MPI from their exit handlers.
PortHandshake* handshake_instance = nullptr;

PortHandshake& port_handshake() {
    if (handshake_instance == nullptr) handshake_instance = new PortHandshake;
    return *handshake_instance;
}

[[noreturn]] void fail_port_name() {
    throw Error(ErrorClass::port, "port_name is not the name of a port of Weir's",
                "pass the whole of what MPI_Open_port gave a server that runs on the same release of Weir");
}

/// A name that was kept in a file may end with a newline.
PortAddress parse_port_name(std::string_view name) {
    name = trimmed(name);
    constexpr std::size_t digits_at = port_prefix.size() + 1;
    constexpr std::size_t contact_at = digits_at + port_digits + 1;
    if (!name.starts_with(port_prefix) || name.size() <= contact_at) fail_port_name();

    PortAddress address;
    if (name[port_prefix.size()] == 'h') address.reach = transport::ListenScope::host;
    const std::string_view digits = name.substr(digits_at, port_digits);
    if (std::from_chars(digits.begin(), digits.end(), address.port, 16).ptr != digits.end()) fail_port_name();
    try {
        address.owner = p2p::engine().add_remote_peer(name.substr(contact_at));
    } catch (const Error&) {
        fail_port_name();
    }
    return address;
}

std::uint64_t own_port(std::string_view name) {
    const PortAddress address = parse_port_name(name);
    if (address.owner != p2p::engine().self()) fail(ErrorClass::port, "another process opened this port");
    if (!port_handshake().is_open(address.port)) fail(ErrorClass::port, "the port is closed");
    return address.port;
}

}  // namespace

std::string open_port(transport::ListenScope reach) {
    widen_reach(reach);
    const PackedAddress contact = PackedAddress::own();
    return text("{}{}{:016x}:{}", port_prefix, needed_reach() == transport::ListenScope::host ? 'h' : 'a',
                port_handshake().open(), contact.text());
}

void close_port(std::string_view name) { port_handshake().close(own_port(name)); }

void close_all_ports() { delete std::exchange(handshake_instance, nullptr); }

Timeout timeout_from_info(const Info* info) {
    const std::string* value = info != nullptr ? info->find("timeout") : nullptr;
    if (value == nullptr) return std::nullopt;
    const std::optional<int> seconds = parse_number<int>(trimmed(*value));
    if (seconds.value_or(-1) < 0) {
        fail(ErrorClass::info_value, "timeout is \"{}\", and must be a whole number of seconds", *value);
    }
    return seconds;
}

LeaderLink accept_at(std::string_view name, Timeout seconds) {
    return port_handshake().accept(own_port(name), seconds);
}

LeaderLink connect_to(std::string_view name, Timeout seconds) {
    const PortAddress address = parse_port_name(name);
    widen_reach(address.reach);
    return port_handshake().connect(address.owner, address.port, seconds);
}

}  // namespace weir::comm

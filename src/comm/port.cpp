#include "comm/port.hpp"

#include <charconv>

#include "comm/words.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

// A name is the format's version, "h" or "a" for the reach, the port's number, ":" and its owner's card.
constexpr std::string_view port_prefix = "weir1:";
constexpr std::size_t port_digits = 16;

struct Address {
    ProcessId owner;
    std::uint64_t port = 0;
    transport::Reach reach = transport::Reach::anywhere;
};

/// A plain pointer, since programs call MPI from their exit handlers.
Doorman* on_duty = nullptr;

Doorman& doorman() {
    if (on_duty == nullptr) on_duty = new Doorman;
    return *on_duty;
}

[[noreturn]] void refuse_port_name() {
    throw Error(ErrorClass::port, "port_name is not the name of a port of Weir's",
                "pass the whole of what MPI_Open_port gave a server that runs on the same release of Weir");
}

/// A name that was kept in a file may end with a newline.
Address address_of(std::string_view name) {
    name = trimmed(name);
    constexpr std::size_t digits_at = port_prefix.size() + 1;
    constexpr std::size_t card_at = digits_at + port_digits + 1;
    if (!name.starts_with(port_prefix) || name.size() <= card_at) refuse_port_name();

    Address address;
    if (name[port_prefix.size()] == 'h') address.reach = transport::Reach::host;
    const std::string_view digits = name.substr(digits_at, port_digits);
    if (std::from_chars(digits.begin(), digits.end(), address.port, 16).ptr != digits.end()) refuse_port_name();
    try {
        address.owner = p2p::engine().introduce(name.substr(card_at));
    } catch (const Error&) {
        refuse_port_name();
    }
    return address;
}

std::uint64_t own_port(std::string_view name) {
    const Address address = address_of(name);
    if (address.owner != p2p::engine().self()) fail(ErrorClass::port, "another process opened this port");
    if (!doorman().is_open(address.port)) fail(ErrorClass::port, "the port is closed");
    return address.port;
}

}  // namespace

std::string open_port(transport::Reach reach) {
    widen_reach(reach);
    const Card card = Card::own();
    return text("{}{}{:016x}:{}", port_prefix, needed_reach() == transport::Reach::host ? 'h' : 'a', doorman().open(),
                card.text());
}

void close_port(std::string_view name) { doorman().close(own_port(name)); }

void close_all_ports() { delete std::exchange(on_duty, nullptr); }

Timeout timeout_in(const Info* info) {
    const std::string* value = info != nullptr ? info->find("timeout") : nullptr;
    if (value == nullptr) return std::nullopt;
    const std::optional<int> seconds = integer_in(*value);
    if (seconds.value_or(-1) < 0) {
        fail(ErrorClass::info_value, "timeout is \"{}\", and must be a whole number of seconds", *value);
    }
    return seconds;
}

Link accept_at(std::string_view name, Timeout seconds) { return doorman().admit(own_port(name), seconds); }

Link connect_to(std::string_view name, Timeout seconds) {
    const Address address = address_of(name);
    widen_reach(address.reach);
    return doorman().visit(address.owner, address.port, seconds);
}

}  // namespace weir::comm

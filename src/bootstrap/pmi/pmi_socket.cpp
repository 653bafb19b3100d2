#include "bootstrap/pmi/pmi_socket.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <string>

#include "base/core/error.hpp"
#include "base/core/text_fields.hpp"
#include "base/os/limits.hpp"
#include "base/os/os.hpp"
#include "bootstrap/ancestor_processes.hpp"

namespace weir::bootstrap {
namespace {

/// Whether an ancestor is the rank that took the socket. A rank sets close-on-exec on it; a wrapper script does not.
bool ancestor_took(int socket) {
    for (unsigned process = getppid(); process > 0; process = parent_of(process)) {
        struct stat status {};
        if (stat(text("/proc/{}/fd/{}", process, socket).c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) continue;
        const std::string info = limits::read_kernel_file(text("/proc/{}/fdinfo/{}", process, socket));
        return (limits::number_after(info, "flags:", 8).value_or(0) & O_CLOEXEC) != 0;
    }
    return false;
}

PmiConnection inherit_socket(std::string_view number) {
    const int socket = parse_number<int>(number).value_or(-1);
    struct stat status {};
    if (fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) && fcntl(socket, F_GETFD) == 0) {
        if (fcntl(socket, F_SETFD, FD_CLOEXEC) != 0) fail_system("fcntl on the launcher's connection");
        return {PmiConnection::Kind::inherited, socket};
    }
    if (ancestor_took(socket)) return {PmiConnection::Kind::taken};
    throw Error(ErrorClass::other, text("the launcher's connection, PMI_FD={}, is not open in this process", number),
                "have whatever stands between the launcher and the program leave that descriptor open "
                "(in Python's subprocess, close_fds=False)");
}

PmiConnection connect_to_port(std::string_view address) {
    const std::size_t colon = address.rfind(':');
    if (colon == std::string_view::npos) fail(ErrorClass::other, "PMI_PORT={} is not of the form host:port", address);
    const std::string host(address.substr(0, colon));
    const std::string port(address.substr(colon + 1));
    const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found); error != 0) {
        fail(ErrorClass::other, "cannot find the launcher at PMI_PORT={}: {}", address, gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> candidates(found, freeaddrinfo);
    int error = 0;
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
        const int connection = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const int on = 1;
        if (connection >= 0 && setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0) {
            int result = 0;
            do {
                result = ::connect(connection, each->ai_addr, each->ai_addrlen);
            } while (result != 0 && errno == EINTR);
            if (result == 0) return {PmiConnection::Kind::connected, connection};
        }
        error = errno;
        if (connection >= 0) close(connection);
    }
    fail(ErrorClass::other, "cannot reach the launcher at PMI_PORT={}: {}", address, std::strerror(error));
}

}  // namespace

PmiConnection open_pmi_connection() {
    PmiConnection pmi;
    for (const auto& [name, take] : {std::pair("PMI_FD", &inherit_socket), std::pair("PMI_PORT", &connect_to_port)}) {
        const std::string_view value = os::env_value(name);
        if (value.empty()) continue;
        if (pmi.socket < 0) pmi = value == taken_mark ? PmiConnection{PmiConnection::Kind::taken} : take(value);
        mark_taken(name);
    }
    return pmi;
}

}  // namespace weir::bootstrap

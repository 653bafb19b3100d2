#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "base/os/os.hpp"
#include "comm/dynamic/port.hpp"
#include "comm/world.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

struct JoinMessage {
    /// With the version of the format.
    std::array<char, 8> signature{'w', 'e', 'i', 'r', 'j', 'o', 'i', '1'};
    p2p::Context context = 0;
    PackedAddress contact;
};

/// Repeats a nonblocking call on a socket until it has moved `size` bytes, while messages make progress.
void transfer_all(std::size_t size, FunctionRef<ssize_t(std::size_t moved)> move) {
    std::size_t moved = 0;
    const char* error = nullptr;
    const auto done = [&] {
        if (moved == size || error != nullptr) return true;
        const ssize_t count = move(moved);
        if (count > 0) moved += count;
        if (count == 0) error = "the other end has closed it";
        if (count < 0 && !os::is_retryable(errno)) error = std::strerror(errno);
        return moved == size || error != nullptr;
    };
    p2p::engine().wait_until(done, p2p::nothing_awaited);
    if (error != nullptr) {
        throw Error(ErrorClass::other, text("the socket cannot be used: {}", error),
                    "pass a connected stream socket, whose other end calls MPI_Comm_join too");
    }
}

}  // namespace

LeaderLink link_over_socket(int socket) {
    const p2p::ExternalDependency waits_on_other_jobs;
    widen_reach(transport::ListenScope::anywhere);
    const JoinMessage ours{.context = allocate_context(), .contact = PackedAddress::own()};
    JoinMessage theirs;
    transfer_all(sizeof ours, [&](std::size_t moved) {
        return send(socket, reinterpret_cast<const char*>(&ours) + moved, sizeof ours - moved,
                    MSG_DONTWAIT | MSG_NOSIGNAL);
    });
    const auto receive = [&](auto& field) {
        transfer_all(sizeof field, [&](std::size_t moved) {
            return recv(socket, reinterpret_cast<char*>(&field) + moved, sizeof field - moved, MSG_DONTWAIT);
        });
    };
    receive(theirs.signature);
    if (theirs.signature != ours.signature) {
        throw Error(ErrorClass::other, "what came over the socket is not from Weir's MPI_Comm_join",
                    "read all data from the socket first, and run both programs with the same release of Weir");
    }
    receive(theirs.context);
    receive(theirs.contact);
    return LeaderLink::via_context(theirs.contact.add_as_peer(), std::min(ours.context, theirs.context),
                                   ours.context < theirs.context);
}

}  // namespace weir::comm

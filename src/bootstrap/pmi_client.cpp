#include "bootstrap/pmi_client.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/error.hpp"
#include "bootstrap/pmi_line.hpp"

namespace weir::bootstrap {
namespace {

[[noreturn]] void fail_launcher_gone() {
    throw Error(ErrorClass::other, "the launcher closed its connection to this rank",
                "look for an earlier message: the launcher was killed, or is ending the job");
}

/// After a failed call on the socket: whether to repeat it. Waits if the launcher left the socket nonblocking.
bool worth_repeating(int socket, short event) {
    if (errno != EAGAIN) return errno == EINTR;
    pollfd waited{.fd = socket, .events = event};
    return poll(&waited, 1, -1) >= 0 || errno == EINTR;
}

/// Hydra drops whatever is still in a rank's pipes when it hears of an abort, and that is the error's report.
void let_launcher_read(std::FILE* stream) {
    constexpr int most_milliseconds = 500;
    struct stat about {};
    if (std::fflush(stream) != 0 || fstat(fileno(stream), &about) != 0 || !S_ISFIFO(about.st_mode)) return;
    for (int waited = 0, unread = 0; waited < most_milliseconds; ++waited) {
        if (ioctl(fileno(stream), FIONREAD, &unread) != 0 || unread == 0) return;
        poll(nullptr, 0, 1);
    }
}

void check_pmi_word(std::string_view word, std::size_t limit) {
    if (word.size() >= limit || word.find_first_of(" =\n") != std::string_view::npos) {
        fail(ErrorClass::intern, "PMI cannot carry \"{}\": it takes under {} bytes, with no space or \"=\"", word,
             limit);
    }
}

}  // namespace

PmiClient::PmiClient(PmiOffer offer) : socket_(offer.socket) {
    if (offer.kind == PmiOffer::Kind::dialled) {
        learn_place_from_launcher();
    } else {
        rank_ = whole_number(variable("PMI_RANK")).value_or(-1);
        size_ = whole_number(variable("PMI_SIZE")).value_or(-1);
    }
    if (rank_ < 0 || rank_ >= size_) {
        throw Error(ErrorClass::other,
                    text("the launcher gave no valid place in the job (rank {} of {})", rank_, size_),
                    "let PMI_RANK and PMI_SIZE reach the program as the launcher set them");
    }
    ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
}

void PmiClient::learn_place_from_launcher() {
    const auto id = whole_number(variable("PMI_ID"));
    if (!id) fail(ErrorClass::other, "PMI_PORT is set, but PMI_ID=\"{}\" is not a number", variable("PMI_ID"));
    ask(text("cmd=initack pmiid={}", *id), "initack");
    constexpr int settings = 3;  // the size, the rank and a debugging flag, a line each
    for (int each = 0; each < settings; ++each) {
        const std::string line = receive_line();
        size_ = pmi_number(line, "size").value_or(size_);
        rank_ = pmi_number(line, "rank").value_or(rank_);
    }
}

int PmiClient::application_number() {
    return std::max(pmi_number(ask("cmd=get_appnum", "appnum"), "appnum").value_or(0), 0);
}

int PmiClient::universe_size() {
    // Hydra answers -1 unless it was told a size.
    return std::max(pmi_number(ask("cmd=get_universe_size", "universe_size"), "size").value_or(0), size_);
}

void PmiClient::put(std::string_view key, std::string_view value) {
    check_pmi_word(key, pmi_key_limit);
    check_pmi_word(value, pmi_value_limit);
    ask(text("cmd=put kvsname={} key={} value={}", store_name(), key, value), "put_result");
}

void PmiClient::fence() { ask("cmd=barrier_in", "barrier_out"); }

std::string PmiClient::get(std::string_view key) {
    check_pmi_word(key, pmi_key_limit);
    const std::string reply = ask(text("cmd=get kvsname={} key={}", store_name(), key), "get_result");
    return std::string(pmi_field(reply, "value").value_or(""));
}

void PmiClient::finish() { ask("cmd=finalize", "finalize_ack"); }

void PmiClient::abort(int status) noexcept {
    let_launcher_read(stdout);
    let_launcher_read(stderr);
    // This may be the end of a rank that ran out of memory, so nothing is allocated.
    char request[48];
    const int length = std::snprintf(request, sizeof request, "cmd=abort exitcode=%d\n", status);
    // If the launcher is gone, so is the job.
    [[maybe_unused]] const bool heard = send_all({request, static_cast<std::size_t>(length)});
    _exit(abort_status(status));
}

const std::string& PmiClient::store_name() {
    if (store_name_.empty()) store_name_ = pmi_field(ask("cmd=get_my_kvsname", "my_kvsname"), "kvsname").value_or("");
    return store_name_;
}

std::string PmiClient::ask(const std::string& request, std::string_view expected) {
    if (!send_all(request + '\n')) fail_launcher_gone();
    std::string reply = receive_line();
    if (pmi_field(reply, "cmd") != expected || pmi_field(reply, "rc").value_or("0") != "0") {
        fail(ErrorClass::other, R"(the launcher answered "{}" with "{}")", request, reply);
    }
    return reply;
}

bool PmiClient::send_all(std::string_view bytes) const noexcept {
    while (!bytes.empty()) {
        const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent >= 0) {
            bytes.remove_prefix(sent);
        } else if (!worth_repeating(socket_, POLLOUT)) {
            return false;
        }
    }
    return true;
}

std::string PmiClient::receive_line() {
    std::size_t end = 0;
    while ((end = received_.find('\n')) == std::string::npos) {
        if (received_.size() > pmi_line_limit) {
            fail(ErrorClass::other, "the launcher sent a line of over {} bytes, which is not PMI-1", pmi_line_limit);
        }
        char chunk[pmi_value_limit];
        const ssize_t count = recv(socket_, chunk, sizeof chunk, 0);
        if (count > 0) {
            received_.append(chunk, count);
        } else if (count == 0 || !worth_repeating(socket_, POLLIN)) {
            fail_launcher_gone();
        }
    }
    std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    return line;
}

}  // namespace weir::bootstrap

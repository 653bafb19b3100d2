#include "rma/messages/op_server.hpp"

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <ctime>
#include <unordered_map>
#include <vector>

#include "base/call.hpp"
#include "base/core/error.hpp"
#include "p2p/process.hpp"
#include "rma/messages/op_quota.hpp"
#include "rma/messages/target.hpp"

namespace weir::rma::server {
namespace {

class OpServer final : p2p::CompletionListener, p2p::Task {
public:
    OpServer() { receive_.listener = this; }

    void add_target(p2p::Context window, Target& target) {
        targets_.emplace(window, &target);
        post_receive();
    }

    void remove_target(p2p::Context window) {
        targets_.erase(window);
        if (targets_.empty() && !receive_.done()) receive_.cancel();
    }

    [[nodiscard]] bool active() const { return !targets_.empty(); }

    void charge(Count bytes) { quota_.charge(bytes); }
    void release(Count bytes) {
        quota_.release(bytes);
        if (std::exchange(throttled_, false)) p2p::engine().schedule(*this);
    }

private:
    /// The most that one message leads to: a copy of old data, or a layout, and the requests.
    static constexpr Count max_batch_cost = 2 * wire::max_batch_bytes;

    void post_receive() {
        if (!active() || has_batch_ || !receive_.done()) return;
        throttled_ = !quota_.has_room(max_batch_cost);
        if (throttled_) return;
        receive_.prepare({{nullptr, {wire::op_context, p2p::any_source, 0}},
                          datatype::bytes_at(batch_.data(), wire::max_batch_bytes)});
        receive_.start();
    }

    void on_done(p2p::Request& /*request*/) noexcept override {
        has_batch_ = !receive_.cancelled;
        if (has_batch_) p2p::engine().schedule(*this);
    }

    void run() noexcept override {
        run_or_abort([&] {
            if (has_batch_) dispatch();
            has_batch_ = false;
            post_receive();
        });
    }

    void dispatch() {
        p2p::Status status;
        receive_.collect(status);
        const auto batch = std::span(batch_).first(status.bytes);
        wire::OpHeader header;
        if (batch.size() >= sizeof header) std::memcpy(&header, batch.data(), sizeof header);
        if (batch.size() < sizeof header || header.version != wire::version) {
            fail(ErrorClass::intern, "the origin runs another release of Weir");
        }
        const auto target = targets_.find(header.window);
        if (target == targets_.end() && wire::is_lock_op(header.kind)) return;
        if (target == targets_.end()) fail(ErrorClass::intern, "rank {} names a window that is gone", header.origin);
        target->second->serve(batch);
    }

    std::unordered_map<p2p::Context, Target*> targets_;
    p2p::ReceiveRequest receive_;
    OpQuota quota_;
    bool has_batch_ = false;
    bool throttled_ = false;
    alignas(cache_line) std::array<std::byte, wire::max_batch_bytes> batch_;
};

/// Made for the first window that needs it, and never destroyed.
OpServer* instance = nullptr;
/// The one that made the latest window.
pthread_t serving_thread;

/// What is left of an order once it has been read: data to receive, and a reply to send. It deletes itself.
class PendingReply final : public CacheAllocated, p2p::CompletionListener, p2p::Task {
public:
    PendingReply(const wire::OpHeader& op, const p2p::SendArgs& reply, std::vector<std::byte> copy = {})
        : reply_(reply),
          copy_(std::move(copy)),
          cost_(static_cast<Count>(sizeof(PendingReply) + copy_.size() +
                                   op.strides * (sizeof(datatype::PiecePosition) + sizeof(datatype::Loop)))) {
        reply_.listener = data_.listener = this;
        instance->charge(cost_);
    }
    PendingReply(const PendingReply&) = delete;
    PendingReply& operator=(const PendingReply&) = delete;
    ~PendingReply() { instance->release(cost_); }

    void send() { reply_.start(); }
    void receive_and_send(const p2p::ReceiveArgs& data) {
        data_.prepare(data);
        data_.start();
    }

private:
    void on_done(p2p::Request& request) noexcept override {
        if (&request == &data_ && !data_.cancelled) return p2p::engine().schedule(*this);
        delete this;
    }

    void run() noexcept override {
        run_or_abort([&] { send(); });
    }

    p2p::ReceiveRequest data_;
    p2p::SendRequest reply_;
    std::vector<std::byte> copy_;
    Count cost_;
};

p2p::SendArgs reply_to(const comm::Communicator& comm, const wire::OpHeader& op, const Buffer& data) {
    return {&comm.peer(op.origin), {comm.context(), comm.rank(), op.reply_tag}, data};
}

}  // namespace

void add_target(p2p::Context window, Target& target) {
    if (instance == nullptr) instance = new OpServer;
    instance->add_target(window, target);
    serving_thread = pthread_self();
}

void remove_target(p2p::Context window) noexcept {
    run_or_abort([&] { instance->remove_target(window); });
}

bool active() { return instance != nullptr && instance->active(); }

void serve_if_due() {
    // Programs ask for their rank from any thread, whatever level they were given.
    if (!Call::threaded() && pthread_equal(pthread_self(), serving_thread) == 0) return;
    constexpr unsigned calls_per_poll = 64;
    static unsigned calls = 0;
    static long last_tick = 0;
    timespec tick{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &tick);  // It fails only for an unknown clock or a bad address.
    if (++calls < calls_per_poll && tick.tv_nsec == last_tick) return;
    calls = 0;
    last_tick = tick.tv_nsec;
    p2p::engine().progress(false);
}

void run_or_abort(FunctionRef<void()> work) noexcept {
    try {
        work();
    } catch (const std::exception&) {
        p2p::abort_on_exception("carry out a one-sided operation");
    }
}

void reply(const comm::Communicator& comm, const wire::OpHeader& op, const Buffer& data) {
    const p2p::SendArgs message = reply_to(comm, op, data);
    if (!p2p::engine().try_send(message)) (new PendingReply(op, message))->send();
}

void reply_with_copy(const comm::Communicator& comm, const wire::OpHeader& op, std::span<const std::byte> data) {
    p2p::SendArgs message = reply_to(comm, op, datatype::bytes_at(data.data(), std::ssize(data)));
    if (p2p::engine().try_send(message)) return;
    std::vector<std::byte> copy(data.begin(), data.end());
    message.data.base = copy.data();
    (new PendingReply(op, message, std::move(copy)))->send();
}

void receive_and_reply(const comm::Communicator& comm, const wire::OpHeader& op, const Buffer& space) {
    const p2p::SendArgs message = reply_to(comm, op, datatype::bytes_at(nullptr, 0));
    const p2p::Selector data{message.to, {comm.context(), op.origin, wire::long_put_tag}};
    (new PendingReply(op, message))->receive_and_send({data, space});
}

}  // namespace weir::rma::server

#include "io/shared/shared_counters.hpp"

#include "base/core/error.hpp"
#include "comm/create/object_buffer.hpp"
#include "p2p/process.hpp"

namespace weir::io {
namespace {

constexpr int request_tag = 0;
constexpr int reply_tag = 1;

struct FetchAddMessage {
    Count counter = 0;
    Count addend = 0;
};

p2p::SendArgs message_to(const comm::Communicator& comm, int rank, int tag, const datatype::Buffer& data) {
    return {&comm.peer(rank), {comm.context(), comm.rank(), tag}, data};
}

}  // namespace

/// Answers one question after another. Whoever asks is waiting for the answer, so no answer holds up the next.
class SharedCounters::Server final : p2p::CompletionListener, p2p::Task {
public:
    Server(const comm::Communicator& comm, CounterArray& counters)
        : comm_(comm),
          counters_(counters),
          request_({{nullptr, {comm.context(), p2p::any_source, request_tag}}, comm::bytes_of(message_)}) {
        request_.listener = reply_.listener = this;
        request_.start();
    }
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server() { stop_listening(); }

    void finish() {
        stop_listening();
        if (!request_.done()) request_.cancel();
        p2p::engine().wait(request_);
        p2p::engine().wait(reply_);
    }

private:
    void stop_listening() {
        request_.listener = reply_.listener = nullptr;
        p2p::engine().unschedule(*this);
    }

    void on_done(p2p::Request& /*request*/) noexcept override { p2p::engine().schedule(*this); }

    // NOLINTNEXTLINE(bugprone-exception-escape): abort_on_exception catches what it throws again.
    void run() noexcept override {
        try {
            if (std::exchange(replying_, !replying_)) return request_.start();
            old_value_ = counters_.at(message_.counter).fetch_add(message_.addend);
            reply_.prepare(message_to(comm_, request_.source, reply_tag, comm::bytes_of(old_value_)));
            reply_.start();
        } catch (const std::exception&) {
            // The rank that asked would wait for ever.
            p2p::abort_on_exception("serve the shared pointer or the lock of a file");
        }
    }

    const comm::Communicator& comm_;
    CounterArray& counters_;
    FetchAddMessage message_;
    Count old_value_ = 0;
    bool replying_ = false;
    p2p::ReceiveRequest request_;
    p2p::SendRequest reply_;
};

SharedCounters::SharedCounters(const comm::Communicator& comm)
    : comm_(comm), counters_(comm.rank() == 0 ? &own_counters_ : nullptr) {}

SharedCounters::~SharedCounters() { leave_pool(); }

SharedCounters::Location SharedCounters::publish() {
    if (comm_.size() == 1 || p2p::engine().host_ranks() == 1) return {};
    try {
        pool_ = CounterPool::with_free_slot();
    } catch (const Error&) {
        // A host has only so many segments, and that must not limit its open files.
        return {};
    }
    slot_ = pool_->take_slot();
    counters_ = &pool_->at(slot_);
    return {pool_->id(), slot_};
}

bool SharedCounters::try_map(Location location) {
    if (counters_ != nullptr) return true;
    if (location.segment < 0 || !p2p::engine().shares_memory_with(comm_.group()[0])) return false;
    try {
        pool_ = CounterPool::map(static_cast<int>(location.segment));
    } catch (const Error&) {
        return false;
    }
    counters_ = &pool_->at(location.slot);
    return true;
}

void SharedCounters::start_server() { server_ = std::make_unique<Server>(comm_, *counters_); }

void SharedCounters::serve_requests() const {
    if (server_) p2p::engine().poll([](FunctionRef<void(p2p::Request&)> /*visit*/) {});
}

void SharedCounters::close() {
    if (const std::unique_ptr<Server> server = std::move(server_)) server->finish();
    leave_pool();
}

void SharedCounters::leave_pool() {
    if (pool_ && comm_.rank() == 0) pool_->return_slot(slot_);
    pool_ = nullptr;
    counters_ = &own_counters_;
}

Count SharedCounters::fetch_add(Counter counter, Count addend) {
    if (counters_ != nullptr) return (*counters_)[counter].fetch_add(addend);
    const FetchAddMessage message{counter, addend};
    Count before = 0;
    // Both start under the engine's lock, so the answers to several threads come in the order of their receives.
    p2p::ReceiveRequest reply({{&comm_.peer(0), {comm_.context(), 0, reply_tag}}, comm::bytes_of(before)});
    p2p::SendRequest request(message_to(comm_, 0, request_tag, comm::bytes_of(message)));
    reply.start();
    request.start();
    p2p::engine().wait(request);
    p2p::engine().wait(reply);
    return before;
}

}  // namespace weir::io

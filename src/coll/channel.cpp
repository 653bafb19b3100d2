#include "coll/channel.hpp"

#include <tuple>

#include "base/error.hpp"
#include "p2p/runtime.hpp"

namespace weir::coll {

namespace {

bool is_mismatch(const Error& error) {
    return error.error_class() == ErrorClass::truncate || error.error_class() == ErrorClass::count;
}

void check_length(const p2p::Receipt& receipt, Count least) {
    if (receipt.bytes >= least) return;
    fail(ErrorClass::count, "rank {} sent {} bytes where this rank expected {}", receipt.source, receipt.bytes, least);
}

}  // namespace

void Channel::enter(Circle circle) {
    const Seat own = seat();
    circle_ = circle;
    host_ = own.host;
    switch (circle) {
        case Circle::team: std::tie(rank_, size_) = std::pair(team_.rank(), team_.size()); break;
        case Circle::host: std::tie(rank_, size_) = std::pair(own.index, team_.placement().ranks_on(own.host)); break;
        case Circle::leaders: std::tie(rank_, size_) = std::pair(own.host, team_.placement().hosts()); break;
    }
}

bool Channel::groups_apart() const {
    const p2p::Engine& engine = p2p::engine();
    const ProcessId first = team_.partners()[0];
    return first.job != engine.self().job || !Placement::of(team_.partners()).one_host() ||
           engine.host_of(first) != engine.host_of(engine.self());
}

void Channel::start_send(const p2p::Outgoing& message) {
    auto* send = new Send(message);
    send->listener = this;
    sends_.push_back(*send);
    send->start();
}

void Channel::start_receive(const p2p::Incoming& message, Count least) {
    auto* receive = new Receive(message, least);
    receive->listener = this;
    receives_.push_back(*receive);
    receive->start();
}

Channel::Wait Channel::receive(const p2p::Incoming& message, Count least) {
    blocks() ? receive_on_the_spot(message, least) : start_receive(message, least);
    return until(Goal::received);
}

void Channel::receive_on_the_spot(const p2p::Incoming& message, Count least) {
    p2p::Receipt receipt;
    try {
        p2p::engine().receive(message, receipt);
        check_length(receipt, least);
    } catch (const Error& error) {
        if (!is_mismatch(error)) throw;
        note_failure();
    }
    last_length_ = receipt.bytes;
}

void Channel::deliver(int sender, const Buffer& block, const Buffer& place) {
    if (block.bytes() <= place.bytes()) return datatype::copy(block, place);
    note_mismatch(text("rank {} sent {} bytes, and the block for them holds {}", sender, block.bytes(), place.bytes()));
}

void Channel::on_done(p2p::Request& request) noexcept {
    const bool sent = request.as_send() != nullptr;
    p2p::Receipt receipt;
    try {
        request.collect(receipt);
        if (!sent) check_length(receipt, static_cast<Receive&>(request).least);
    } catch (...) {
        note_failure();
    }
    if (sent) {
        sends_.remove(static_cast<Send&>(request));
    } else {
        last_length_ = receipt.bytes;
        receives_.remove(static_cast<Receive&>(request));
    }
    delete &request;
    wake();
}

void Channel::note_failure() noexcept {
    if (!failure_) failure_ = std::current_exception();
}

void Channel::note_mismatch(std::string cause) {
    if (!failure_) failure_ = std::make_exception_ptr(Error(ErrorClass::truncate, std::move(cause)));
}

void Channel::throw_failure() {
    try {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    } catch (const Error& error) {
        if (!is_mismatch(error)) throw;
        throw Error(error.error_class(), error.cause(), same_lengths_advice);
    }
}

Channel::Wait Channel::one_done() {
    under_way_ = sends_.size() + receives_.size();
    return wait_for(Goal::one_done);
}

Channel::Wait Channel::admitted(Count bytes) {
    if (blocks()) return Wait(nullptr);
    if (admission_.state == Admission::none) ScratchQueue::instance().enter(*this, bytes);
    return until(Goal::admitted);
}

Channel::Wait Channel::wait_for(Goal goal) {
    goal_ = goal;
    if (!blocks()) return Wait(this);
    p2p::engine().wait_until([this] { return reached(goal_); },
                             [this](FunctionRef<void(p2p::Request&)> visit) {
                                 if (!receives_.empty()) visit(*receives_.front());
                                 if (!sends_.empty()) visit(*sends_.front());
                             });
    return Wait(nullptr);
}

void Channel::wake() {
    if (suspended_ && reached(goal_)) p2p::engine().schedule(*resumer_);
}

void Channel::join_turns() {
    turn_ = {this, tag_, team_.operations()};
    team_.turns.push_back(turn_);
}

void Channel::close() noexcept {
    suspended_ = {};
    while (Send* send = sends_.pop_front()) {
        send->listener = nullptr;
        delete send;
    }
    while (Receive* receive = receives_.pop_front()) {
        receive->listener = nullptr;
        delete receive;
    }
    if (admission_.state != Admission::none) ScratchQueue::instance().leave(*this);
    if (std::exchange(turn_.channel, nullptr) == nullptr) return;
    team_.turns.remove(turn_);
    if (!team_.turns.empty()) {
        Channel& next = *team_.turns.front()->channel;
        next.admission_.state == Admission::behind ? ScratchQueue::instance().on_oldest(next) : next.wake();
    }
}

std::string Channel::describe() const {
    if (!receives_.empty()) return receives_.front()->describe();
    if (!sends_.empty()) return sends_.front()->describe();
    return "memory that other collectives hold";
}

}  // namespace weir::coll

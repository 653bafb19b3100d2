#include "p2p/engine.hpp"

#include "p2p/acquaintance.hpp"
#include "p2p/engine_parts.hpp"
#include "transport/guests.hpp"

namespace weir::p2p {
namespace {

Receipt receipt_of(const ReceiveRequest& probe) { return {probe.source, probe.tag, probe.message_bytes}; }

Incoming without_buffer(const Selector& selector) { return {selector, datatype::bytes_at(nullptr, 0)}; }

/// Programs send, synchronise, and then probe until they find nothing. So a probe fails only once it has looked through
/// the queues, and has heard from the senders whose backlogs were overtaken, within bounds that keep the call local.
template <class Look>
std::optional<Receipt> poll_for(EngineParts& parts, const Selector& selector, const Look& look) {
    constexpr int most_polls = 64;
    constexpr os::Nanoseconds longest_wait = 100 * os::millisecond;
    os::Nanoseconds deadline = 0;
    for (int polls = 1;; ++polls) {
        const bool frames_left = parts.loop.poll(nothing_awaited);
        const std::optional<Receipt> found = look();
        parts.protocol.flush();
        if (found) return found;
        if (frames_left && polls < most_polls) continue;
        if (!parts.protocol.answer_pending(selector)) return std::nullopt;
        if (deadline == 0) deadline = os::now() + longest_wait;
        if (os::now() >= deadline) parts.protocol.give_up_on(selector);
    }
}

}  // namespace

ProcessId Engine::self() const { return parts_->router.self(); }
bool Engine::shares_memory_with(ProcessId process) const { return parts_->router.shares_memory_with(process); }
int Engine::host_ranks() const { return parts_->router.sharing_ranks(); }
int Engine::host_of(ProcessId process) const { return parts_->router.host_of(process.rank); }
bool Engine::one_host() const { return parts_->router.one_host(); }
bool Engine::crowded() const { return parts_->router.agreed_crowded(); }
std::weak_ptr<transport::Commons> Engine::commons() const { return parts_->router.commons(); }
Budget& Engine::budget() { return parts_->budget; }
const Settings& Engine::settings() const { return parts_->settings; }

Gauges Engine::gauges() const {
    Protocol& protocol = parts_->protocol;
    Gauges gauges{.unexpected_messages = protocol.receiver.unexpected_messages(),
                  .posted_receives = protocol.posted_receives(),
                  .peers = protocol.peers.size(),
                  .frames_sent = static_cast<Count>(protocol.peers.traffic.sent),
                  .frames_received = static_cast<Count>(protocol.peers.traffic.received)};
    protocol.peers.for_each([&](const Peer& peer) { gauges.backlogged_sends += peer.out.backlog.size(); });
    return gauges;
}

std::uint64_t Engine::progress_count() const { return parts_->protocol.peers.traffic.progress(); }
const MatchQueue<Arrival>& Engine::unexpected_queue() const { return parts_->protocol.receiver.unexpected(); }
const Standstill& Engine::standstill() const { return parts_->standstill; }
std::string Engine::explain_refusal() const { return parts_->relief.explain_refusal(); }

void Engine::for_each_backlogged(FunctionRef<void(const SendRequest&)> visit) const {
    parts_->protocol.peers.for_each([&](const Peer& peer) {
        const MatchQueue<SendRequest>& backlog = peer.out.backlog;
        for (const SendRequest* send = backlog.front(); send != nullptr; send = backlog.after(*send)) visit(*send);
    });
}

std::string Engine::card(transport::Reach reach) { return parts_->router.guests(reach).card(); }
std::optional<std::string> Engine::loss_of(ProcessId process) const { return parts_->router.loss_of(process); }

ProcessId Engine::introduce(std::string_view card) {
    transport::Guests& guests = parts_->router.guests(transport::Reach::host);
    // Here, since no call is in the middle of using a peer, and since only new processes make the tables grow.
    guests.forget_departed([&](ProcessId process) {
        return !Acquaintance::exists(process.job) && parts_->protocol.forget(peer(process));
    });
    return guests.introduce(card);
}

Peer& Engine::peer(ProcessId process) { return parts_->protocol.peers[process]; }

bool Engine::try_send(const Outgoing& message) { return parts_->protocol.sender.try_send(message); }

void Engine::send(const Outgoing& message) {
    if (!try_send(message)) send_by_request(message);
}

void Engine::send_by_request(Outgoing message) {
    SendRequest request(message);
    request.start();
    wait(request);
}

void Engine::receive(const Incoming& message, Receipt& receipt) {
    if (!parts_->loop.receive_straight(message, receipt)) receive_by_request(message, receipt);
}

void Engine::receive_by_request(const Incoming& message, Receipt& receipt) {
    ReceiveRequest request(message);
    request.start();
    wait(request);
    request.collect(receipt);
}

Receipt Engine::probe(const Selector& selector) {
    ReceiveRequest request(without_buffer(selector));
    request.role = ReceiveRequest::Role::probe;
    request.start();
    wait(request);
    return receipt_of(request);
}

std::optional<Receipt> Engine::try_probe(const Selector& selector) {
    return poll_for(*parts_, selector, [&] { return parts_->protocol.receiver.try_probe(selector); });
}

std::unique_ptr<ReceiveRequest> Engine::claim(const Selector& selector, Receipt& receipt) {
    auto request = std::make_unique<ReceiveRequest>(without_buffer(selector));
    request->role = ReceiveRequest::Role::claim;
    request->start();
    wait(*request);
    receipt = receipt_of(*request);
    return request;
}

std::unique_ptr<ReceiveRequest> Engine::try_claim(const Selector& selector, Receipt& receipt) {
    auto request = std::make_unique<ReceiveRequest>(without_buffer(selector));
    const std::optional<Receipt> found =
        poll_for(*parts_, selector, [&] { return parts_->protocol.receiver.try_claim(*request); });
    if (!found) return nullptr;
    receipt = *found;
    return request;
}

void Engine::wait(Request& request) {
    parts_->loop.wait_until([&] { return request.done(); }, [&](FunctionRef<void(Request&)> visit) { visit(request); });
}

void Engine::wait_until(FunctionRef<bool()> done, Awaited awaited) { parts_->loop.wait_until(done, awaited); }
void Engine::poll(Awaited awaited) { parts_->loop.poll(awaited); }
void Engine::serve(bool may_yield) { parts_->loop.serve(may_yield); }
void Engine::schedule(Task& task) { parts_->loop.schedule(task); }

void Engine::unschedule(Task& task) {
    if (parts_ != nullptr) parts_->loop.unschedule(task);
}

void Engine::defer(Deferred* work) {
    if (parts_ != nullptr) parts_->relief.deferred = work;
}

const void* Engine::latest_arrival(const Envelope& pattern) { return parts_->protocol.receiver.latest_stored(pattern); }

void Engine::notify() { parts_->loop.settle(); }
void Engine::wake(ProcessId process) { parts_->router.wake(process); }
void Engine::note_progress() { parts_->protocol.peers.traffic.count_local_progress(); }

}  // namespace weir::p2p

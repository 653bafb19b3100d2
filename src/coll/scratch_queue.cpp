#include "coll/scratch_queue.hpp"

#include <algorithm>

#include "coll/run.hpp"
#include "p2p/runtime.hpp"

namespace weir::coll {
namespace {

/// The part of the fixed floor that is for scratch.
constexpr Count floor_for_scratch = 256 * kib;

/// How long nothing must have ended before one more operation is admitted, beside `earlier` ones for the same reason.
os::Nanoseconds patience(os::Nanoseconds first, int earlier) {
    return std::min(first << std::min(earlier, 10), 500 * os::millisecond);
}

}  // namespace

ScratchQueue& ScratchQueue::instance() {
    // Never destroyed, since programs call MPI from their exit handlers.
    static auto& queue = *new ScratchQueue;
    return queue;
}

/// By a hash, so that no usual order of starting makes each operation outrank all earlier ones. The nonblocking
/// operations of a team share a priority, and keep their order.
ScratchQueue::Entry ScratchQueue::entry_of(Channel& channel) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    const bool persistent = channel.turn_.channel == nullptr;
    std::uint64_t hash = (channel.team().context() * golden + (persistent ? channel.tag_ : 0)) * golden;
    hash = (hash ^ hash >> 32) * golden;
    return {hash, &channel};
}

bool ScratchQueue::fits(Count bytes) const {
    return floor_bytes_ + bytes <= floor_for_scratch || bytes <= p2p::engine().budget().available();
}

void ScratchQueue::enter(Channel& channel, Count bytes) {
    behind_.insert(entry_of(channel));
    channel.admission_ = {Admission::behind, bytes};
    if (!channel.reached(Channel::Goal::oldest)) return;
    on_oldest(channel);
    // The others are left to the wait loop, by when the program has usually started all that it is going to.
    if (admitted_.empty() || fits(bytes)) admit(channel, Admission::by_priority);
}

void ScratchQueue::on_oldest(Channel& channel) noexcept {
    waiting_.insert(behind_.extract(entry_of(channel)));
    channel.admission_.state = Admission::waiting;
    p2p::engine().defer(this);
    p2p::engine().schedule(*this);
}

void ScratchQueue::admit(Channel& channel, Admission::State reason) noexcept {
    admitted_.insert(waiting_.extract(entry_of(channel)));
    channel.admission_.state = reason;
    if (reason == Admission::by_priority) floor_bytes_ += channel.admission_.bytes;
    by_demand_ += reason == Admission::by_demand ? 1 : 0;
    fruitless_ += reason == Admission::by_demand ? 1 : 0;
    by_time_ += reason == Admission::by_time ? 1 : 0;
    still_since_ = 0;
    if (waiting_.empty()) {
        p2p::engine().defer(nullptr);
        p2p::engine().unschedule(*this);
    }
    channel.wake();
}

void ScratchQueue::leave(Channel& channel) noexcept {
    const Admission::State state = channel.admission_.state;
    const Count bytes = std::exchange(channel.admission_, {}).bytes;
    (state == Admission::behind    ? behind_
     : state == Admission::waiting ? waiting_
                                   : admitted_)
        .erase(entry_of(channel));
    if (state == Admission::by_priority) floor_bytes_ -= bytes;
    by_demand_ -= state == Admission::by_demand ? 1 : 0;
    by_time_ -= state == Admission::by_time ? 1 : 0;
    guesses_ = fruitless_ = 0;
    fresh_since_ = std::exchange(last_end_, last_search_);
    still_since_ = 0;
    if (waiting_.empty()) {
        p2p::engine().defer(nullptr);
        p2p::engine().unschedule(*this);
    } else if (p2p::engine().running()) {
        p2p::engine().schedule(*this);
    }
}

void ScratchQueue::run() noexcept {
    // An admitted operation takes its scratch later, so what the budget has available would count many times.
    for (Count promised = 0; !waiting_.empty();) {
        const auto [priority, channel] = *waiting_.begin();
        promised += channel->admission_.bytes;
        if (!admitted_.empty() && priority > admitted_.begin()->first && !fits(promised)) return;
        admit(*channel, Admission::by_priority);
    }
}

/// An operation that the program waits for alone, or else the latest for which another rank has sent a message.
Channel* ScratchQueue::in_demand(p2p::Awaited awaits, os::Nanoseconds now) {
    int requests = 0;
    CollectiveRequest* awaited = nullptr;
    awaits([&](p2p::Request& request) {
        ++requests;
        awaited = request.is_collective() ? static_cast<CollectiveRequest*>(&request) : nullptr;
    });
    if (requests == 1 && awaited != nullptr && awaited->channel().admission_.state == Admission::waiting) {
        awaited->channel().admission_.demanded_at = now;
        return &awaited->channel();
    }
    Channel* latest = nullptr;
    for (const auto& [priority, channel] : waiting_) {
        Admission& admission = channel->admission_;
        const void* message = p2p::engine().latest_arrival({channel->team().context(), p2p::any_source, channel->tag_});
        if (std::exchange(admission.message, message) != message) admission.demanded_at = now;
        if (admission.demanded_at > (latest != nullptr ? latest->admission_.demanded_at : 0)) latest = channel;
    }
    return latest;
}

void ScratchQueue::on_turn(p2p::IdleTurn& turn) {
    if (still_since_ == 0) still_since_ = turn.now;
    const os::Nanoseconds still = turn.now - still_since_;
    const os::Nanoseconds for_fresh_demand = patience(os::millisecond, std::min(fruitless_, by_demand_));
    turn.come_back_in(for_fresh_demand);
    if (still < for_fresh_demand || turn.now - last_search_ < std::ssize(waiting_) * os::microsecond) return;
    last_search_ = turn.now;
    if (Channel* channel = in_demand(turn.awaited, turn.now)) {
        if (channel->admission_.demanded_at > fresh_since_ || still >= patience(os::millisecond, by_demand_))
            admit(*channel, Admission::by_demand);
    } else if (still >= patience(50 * os::millisecond, by_time_)) {
        admit(*waiting_.begin()->second, Admission::by_time);
    }
}

void ScratchQueue::on_wanted(const p2p::Envelope& envelope) {
    // A nonblocking operation may be behind an older one of its team, which then has to go first.
    const auto found = std::ranges::find_if(waiting_, [&](const Entry& entry) {
        const Channel& channel = *entry.second;
        return channel.team().context() == envelope.context &&
               (channel.turn_.channel != nullptr || channel.tag_ == (envelope.tag & ~Team::between_groups_bit));
    });
    if (found == waiting_.end()) return;
    p2p::engine().note_progress();
    admit(*found->second, Admission::by_demand);
}

void ScratchQueue::on_standstill(p2p::Awaited awaited) {
    p2p::engine().note_progress();
    if (Channel* channel = in_demand(awaited, os::now())) return admit(*channel, Admission::by_demand);
    // The demand may be at another rank, so the first standstill admits none here.
    const int guesses = std::exchange(guesses_, std::clamp(2 * guesses_, 1, 1 << 20));
    for (int left = guesses; left > 0 && !waiting_.empty(); --left)
        admit(*waiting_.begin()->second, Admission::by_time);
}

}  // namespace weir::coll

#include "coll/core/scratch_queue.hpp"

#include <algorithm>

#include "coll/run.hpp"
#include "p2p/process.hpp"

namespace weir::coll {
namespace {

/// The part of the fixed floor that is for scratch.
constexpr Count scratch_floor_bytes = 256 * kib;

/// How long nothing must have ended before one more operation is admitted, beside `earlier` ones for the same reason.
os::Nanoseconds backoff(os::Nanoseconds first, int earlier) {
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
ScratchQueue::Entry ScratchQueue::entry_of(CollContext& ctx) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    const bool persistent = ctx.outstanding_.ctx == nullptr;
    std::uint64_t hash = (ctx.team().context() * golden + (persistent ? ctx.tag_ : 0)) * golden;
    hash = (hash ^ hash >> 32) * golden;
    return {hash, &ctx};
}

bool ScratchQueue::fits(Count bytes) const {
    return floor_bytes_ + bytes <= scratch_floor_bytes || bytes <= p2p::engine().budget().available();
}

void ScratchQueue::enter(CollContext& ctx, Count bytes) {
    blocked_.insert(entry_of(ctx));
    ctx.admission_ = {Admission::blocked, bytes};
    if (!ctx.reached(CollContext::Condition::oldest)) return;
    on_oldest(ctx);
    // The others are left to the wait loop, by when the program has usually started all that it is going to.
    if (admitted_.empty() || fits(bytes)) admit(ctx, Admission::by_priority);
}

void ScratchQueue::on_oldest(CollContext& ctx) noexcept {
    waiting_.insert(blocked_.extract(entry_of(ctx)));
    ctx.admission_.state = Admission::waiting;
    p2p::engine().set_deferred(this);
    p2p::engine().schedule(*this);
}

void ScratchQueue::admit(CollContext& ctx, Admission::State reason) noexcept {
    admitted_.insert(waiting_.extract(entry_of(ctx)));
    ctx.admission_.state = reason;
    if (reason == Admission::by_priority) floor_bytes_ += ctx.admission_.bytes;
    by_demand_ += reason == Admission::by_demand ? 1 : 0;
    demand_streak_ += reason == Admission::by_demand ? 1 : 0;
    by_time_ += reason == Admission::by_time ? 1 : 0;
    stalled_since_ = 0;
    if (waiting_.empty()) {
        p2p::engine().set_deferred(nullptr);
        p2p::engine().unschedule(*this);
    }
    ctx.wake();
}

void ScratchQueue::leave(CollContext& ctx) noexcept {
    const Admission::State state = ctx.admission_.state;
    const Count bytes = std::exchange(ctx.admission_, {}).bytes;
    (state == Admission::blocked ? blocked_ : state == Admission::waiting ? waiting_ : admitted_).erase(entry_of(ctx));
    if (state == Admission::by_priority) floor_bytes_ -= bytes;
    by_demand_ -= state == Admission::by_demand ? 1 : 0;
    by_time_ -= state == Admission::by_time ? 1 : 0;
    standstill_batch_ = demand_streak_ = 0;
    fresh_since_ = std::exchange(last_end_, last_search_);
    stalled_since_ = 0;
    if (waiting_.empty()) {
        p2p::engine().set_deferred(nullptr);
        p2p::engine().unschedule(*this);
    } else if (p2p::engine().running()) {
        p2p::engine().schedule(*this);
    }
}

void ScratchQueue::run() noexcept {
    // An admitted operation takes its scratch later, so what the budget has available would count many times.
    for (Count promised = 0; !waiting_.empty();) {
        const auto [priority, ctx] = *waiting_.begin();
        promised += ctx->admission_.bytes;
        if (!admitted_.empty() && priority > admitted_.begin()->first && !fits(promised)) return;
        admit(*ctx, Admission::by_priority);
    }
}

/// An operation that the program waits for alone, or else the latest for which another rank has sent a message.
CollContext* ScratchQueue::find_demanded(p2p::Awaited awaits, os::Nanoseconds now) {
    int requests = 0;
    CollectiveRequest* awaited = nullptr;
    awaits([&](p2p::Request& request) {
        ++requests;
        awaited = request.is_collective() ? static_cast<CollectiveRequest*>(&request) : nullptr;
    });
    if (requests == 1 && awaited != nullptr && awaited->ctx().admission_.state == Admission::waiting) {
        awaited->ctx().admission_.demanded_at = now;
        return &awaited->ctx();
    }
    CollContext* latest = nullptr;
    for (const auto& [priority, ctx] : waiting_) {
        Admission& admission = ctx->admission_;
        const void* message = p2p::engine().newest_unexpected({ctx->team().context(), p2p::any_source, ctx->tag_});
        if (std::exchange(admission.message, message) != message) admission.demanded_at = now;
        if (admission.demanded_at > (latest != nullptr ? latest->admission_.demanded_at : 0)) latest = ctx;
    }
    return latest;
}

void ScratchQueue::on_tick(p2p::IdleTick& tick) {
    if (stalled_since_ == 0) stalled_since_ = tick.now;
    const os::Nanoseconds stalled = tick.now - stalled_since_;
    const os::Nanoseconds fresh_demand_delay = backoff(os::millisecond, std::min(demand_streak_, by_demand_));
    tick.tick_within(fresh_demand_delay);
    if (stalled < fresh_demand_delay || tick.now - last_search_ < std::ssize(waiting_) * os::microsecond) return;
    last_search_ = tick.now;
    if (CollContext* ctx = find_demanded(tick.awaited, tick.now)) {
        if (ctx->admission_.demanded_at > fresh_since_ || stalled >= backoff(os::millisecond, by_demand_))
            admit(*ctx, Admission::by_demand);
    } else if (stalled >= backoff(50 * os::millisecond, by_time_)) {
        admit(*waiting_.begin()->second, Admission::by_time);
    }
}

void ScratchQueue::on_collective_awaited(const p2p::Envelope& envelope) {
    // A nonblocking operation may be behind an older one of its team, which then has to go first.
    const auto found = std::ranges::find_if(waiting_, [&](const Entry& entry) {
        const CollContext& ctx = *entry.second;
        return ctx.team().context() == envelope.context &&
               (ctx.outstanding_.ctx != nullptr || ctx.tag_ == (envelope.tag & ~Team::inter_tag_bit));
    });
    if (found == waiting_.end()) return;
    p2p::engine().note_progress();
    admit(*found->second, Admission::by_demand);
}

void ScratchQueue::on_standstill(p2p::Awaited awaited) {
    p2p::engine().note_progress();
    if (CollContext* ctx = find_demanded(awaited, os::now())) return admit(*ctx, Admission::by_demand);
    // The demand may be at another rank, so the first standstill admits none here.
    const int count = std::exchange(standstill_batch_, std::clamp(2 * standstill_batch_, 1, 1 << 20));
    for (int left = count; left > 0 && !waiting_.empty(); --left) admit(*waiting_.begin()->second, Admission::by_time);
}

}  // namespace weir::coll

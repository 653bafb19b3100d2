#include "coll/core/message_schedule.hpp"

namespace weir::coll {

MessageSchedule::MessageSchedule(const CollContext& ctx, Blocks blocks, int direction)
    : blocks_(blocks), direction_(direction), partners_(ctx.partner_count()), ring_(std::max(ctx.size(), partners_)) {
    steps_ = ctx.inter() ? ring_ : ring_ - 1;
    first_ = ctx.inter() ? ctx.rank() : ctx.rank() + direction;
}

MessageSchedule::Message MessageSchedule::operator[](int step) const {
    if (edges_ != nullptr) return {edges_[step].rank, blocks_[edges_[step].block]};
    Count rank = Count{first_} + direction_ * step;
    if (rank < 0) rank += ring_;
    if (rank >= ring_) rank -= ring_;
    if (rank >= partners_ || (skipped_ != nullptr && (*skipped_)[rank])) return {};
    const Buffer block = blocks_[static_cast<int>(rank)];
    return {block.bytes() > 0 ? static_cast<int>(rank) : -1, block};
}

Coroutine exchange_blocks(CollContext& ctx, MessageSchedule outgoing, MessageSchedule incoming, OwnBlock own) {
    int sent = 0;
    int posted = 0;
    const auto can_send = [&] { return sent < outgoing.steps() && ctx.may_send(); };
    const auto can_receive = [&] { return posted < incoming.steps() && ctx.may_receive(); };
    const auto all_issued = [&] { return sent == outgoing.steps() && posted == incoming.steps(); };
    while (true) {
        while (can_send()) {
            const MessageSchedule::Message message = outgoing[sent++];
            if (message.rank >= 0) ctx.post_send(ctx.partner(message.rank), message.block);
        }
        if (own.from.count > 0) ctx.copy(std::exchange(own.from, {}), own.to);
        while (can_receive()) {
            const MessageSchedule::Message message = incoming[posted++];
            if (message.rank < 0) continue;
            if (all_issued()) {
                co_await ctx.receive_up_to(ctx.partner(message.rank), message.block);
            } else {
                ctx.post_receive(ctx.partner(message.rank), message.block);
            }
        }
        if (all_issued()) break;
        if (!can_send()) co_await ctx.wait_any();
    }
    co_await ctx.wait_all();
}

}  // namespace weir::coll

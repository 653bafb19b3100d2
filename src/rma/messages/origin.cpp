#include "rma/messages/origin.hpp"

#include "rma/messages/op_server.hpp"

namespace weir::rma {
namespace {

/// Enough for an op message to describe the widest element, even if each of its bytes needs a stride.
constexpr Count min_free_bytes = 2 * kib;
/// One more op message may cause two sends: of the previous batch, and of its own batch.
constexpr Count max_op_cost = 2 * (sizeof(PendingBatch) + wire::max_batch_bytes);

}  // namespace

void Origin::put(int rank, const Buffer& data, const Buffer& target, RmaRequest* request) {
    if (data.bytes() > wire::max_batch_bytes - OpEncoder::overhead) {
        TargetState& state = state_of(rank);
        OpEncoder encoder = begin_operation(state, wire::OpKind::long_put, wire::max_batch_bytes);
        encoder.add_strides(target, 0, data.bytes(), OpEncoder::Payload::separate);
        if (encoder.header.bytes == data.bytes()) {
            return finish(state, encoder, {.data = &data, .acknowledged = true, .request = request});
        }
    }
    update(rank, {.operand = &data}, target, 0, data.bytes(), request);
}

void Origin::get(int rank, const Buffer& result, const Buffer& target, RmaRequest* request) {
    TargetState& state = state_of(rank);
    for (Count from = 0; from < target.bytes();) {
        OpEncoder encoder = begin_operation(state, wire::OpKind::get, min_free_bytes);
        encoder.add_strides(target, from, target.bytes(), OpEncoder::Payload::separate);
        finish(state, encoder, {.result = &result, .result_offset = from, .request = request});
        from += encoder.header.bytes;
    }
}

void Origin::update(int rank, const Update& update, const Buffer& target, Count from, Count to, RmaRequest* request) {
    TargetState& state = state_of(rank);
    while (from < to) {
        OpEncoder encoder =
            begin_operation(state, wire::OpKind::update, std::max(min_free_bytes, OpEncoder::overhead + to - from));
        encoder.header.operation = update.operation;
        if (update.kernel) encoder.header.element = target.type->shape().basic_type->id;
        encoder.add_strides(target, from, to, OpEncoder::Payload::inlined, update.kernel.unit);
        if (update.operand != nullptr) encoder.add_data(*update.operand, from);
        finish(state, encoder, {.result = update.result, .result_offset = from, .request = request});
        from += encoder.header.bytes;
        // Without progress, incoming messages would fill this rank's rings, and would then have to be buffered.
        if (from < to) comm_.engine().progress(false);
    }
}

void Origin::compare_and_swap(int rank, const CompareSwap& swap, const Buffer& target) {
    TargetState& state = state_of(rank);
    OpEncoder encoder = begin_operation(state, wire::OpKind::swap, min_free_bytes);
    encoder.add_strides(target, 0, swap.bytes, OpEncoder::Payload::inlined);
    encoder.add_data(datatype::bytes_at(swap.replacement, swap.bytes), 0);
    encoder.add_data(datatype::bytes_at(swap.expected, swap.bytes), 0);
    const Buffer result = datatype::bytes_at(swap.result, swap.bytes);
    finish(state, encoder, {.result = &result});
}

void Origin::unlock(int rank) {
    TargetState& state = state_of(rank);
    // The target may still be moving the data of a long put or get when it serves the next op message.
    wait(state.pending, PendingOps::finished);
    send_control(state, wire::OpKind::unlock, unconfirmed_.contains(state));
    wait(state.pending, PendingOps::finished);
}

void Origin::complete(std::span<const int> ranks) {
    wait(pending_, PendingOps::finished);
    for (const int rank : ranks) {
        // The target's MPI_Win_wait ends after the earlier ops are served, so a reply is needed only for range errors.
        TargetState& state = state_of(rank);
        send_control(state, wire::OpKind::complete, dynamic_ && unconfirmed_.contains(state));
    }
    wait(pending_, PendingOps::finished);
}

bool Origin::flush(int rank, PendingOps::Stage stage) {
    const auto found = targets_.find(rank);
    if (found == targets_.end()) return false;
    TargetState& state = found->second;
    if (stage == PendingOps::finished && unconfirmed_.contains(state)) send_control(state, wire::OpKind::flush, true);
    return wait(state.pending, stage);
}

bool Origin::flush_all(PendingOps::Stage stage) {
    // These flushes do not wait for the op quota: each costs a constant per target, as its TargetState does.
    while (stage == PendingOps::finished && !unconfirmed_.empty())
        send_control(*unconfirmed_.front(), wire::OpKind::flush, true);
    return wait(pending_, stage);
}

Origin::TargetState& Origin::state_of(int rank) {
    if (batch_target_ != nullptr && batch_target_->rank == rank) return *batch_target_;
    TargetState& state = targets_[rank];
    state.rank = rank;
    return state;
}

OpEncoder Origin::begin(TargetState& state, wire::OpKind kind, Count free_bytes) {
    if (batch_target_ != &state || batch_.free_bytes() < free_bytes) send_batch();
    return {batch_, {.kind = kind, .origin = comm_.rank(), .window = comm_.context()}};
}

OpEncoder Origin::begin_operation(TargetState& state, wire::OpKind kind, Count free_bytes) {
    const auto has_room = [] { return PendingBatch::quota.has_room(max_op_cost); };
    await(comm_.engine(), has_room, [&] {
        return describe_oldest(pending_.before[PendingOps::finished], "operations on other windows to be served");
    });
    return begin(state, kind, free_bytes);
}

void Origin::finish(TargetState& state, OpEncoder& encoder, BatchExtras extras) {
    // A target serves ops in order, so any reply confirms the earlier ops. But only the reply to `flush`, `complete` or
    // `unlock` reports their range errors.
    const bool was_unconfirmed = unconfirmed_.contains(state);
    const bool hides_faults = dynamic_ && encoder.header.bytes > 0 && (was_unconfirmed || extras.data != nullptr);
    const bool unconfirmed = !extras.has_reply() || hides_faults;
    if (unconfirmed != was_unconfirmed) unconfirmed ? unconfirmed_.push_back(state) : unconfirmed_.remove(state);

    constexpr std::uint64_t reply_tags = 1U << 29;
    if (extras.has_reply()) encoder.header.reply_tag = wire::first_reply_tag + static_cast<int>(serial_ % reply_tags);
    extras.reply_tag = encoder.header.reply_tag;
    extras.range = {encoder.first_address(), encoder.header.bytes};
    encoder.finish();
    batch_target_ = &state;
    if (extras.has_reply() || batch_.free_bytes() < min_free_bytes) return send_batch(extras);
    comm_.engine().schedule(*this);
}

void Origin::send_control(TargetState& state, wire::OpKind kind, bool acknowledged) {
    OpEncoder encoder = begin(state, kind, sizeof(wire::OpHeader));
    finish(state, encoder, {.acknowledged = acknowledged});
    send_batch();
}

void Origin::send_batch(const BatchExtras& extras) {
    TargetState* state = std::exchange(batch_target_, nullptr);
    if (state == nullptr) return;
    const std::span<const std::byte> ops = batch_.take();
    if (!extras.has_reply() && comm_.engine().try_send(wire::message_of(comm_.peer(state->rank), ops))) return;
    const PendingBatch::Tracking tracking{{&state->pending, &pending_}, &range_error_};
    PendingBatch::start(std::make_unique<PendingBatch>(state->rank, ++serial_, tracking, extras), comm_, ops, extras);
}

void Origin::run() noexcept {
    server::run_or_abort([&] { send_batch(); });
}

std::string Origin::describe_oldest(const PendingOps::Entries& entries, const char* if_empty) const {
    return entries.empty() ? if_empty : describe_service(comm_, entries.front()->rank);
}

bool Origin::wait(const PendingOps& pending, PendingOps::Stage stage) const {
    const std::uint64_t serial = serial_;
    const auto reached = [&] { return pending.reached(stage, serial); };
    return await(comm_.engine(), reached, [&] { return describe_oldest(pending.before[stage], "nothing"); });
}

}  // namespace weir::rma

#include "rma/messages/target.hpp"

#include <array>

#include "coll/core/blocks.hpp"
#include "comm/create/object_buffer.hpp"
#include "rma/messages/op_server.hpp"

namespace weir::rma {

using datatype::Stride;

Target::Target(const comm::Communicator& comm, const LockTable& lock_table, LockManager& locks, std::byte* base,
               const ExposedRegions& regions)
    : comm_(comm), lock_table_(lock_table), locks_(locks), base_(base), regions_(regions) {
    server::add_target(comm_, *this);
}

Target::~Target() { server::remove_target(comm_.context()); }

void Target::serve(std::span<const std::byte> batch) {
    while (!batch.empty()) serve(OpMessage::decode(batch, comm_.size()));
}

std::optional<int> Target::awaited_origin() const {
    for (const auto& [origin, due] : completions_due_) {
        if (due > 0) return origin;
    }
    return std::nullopt;
}

void Target::serve(const OpMessage& op) {
    const wire::OpHeader& header = op.header;
    if (wire::is_lock_op(header.kind)) {
        locks_.serve(op);
        return acknowledge(header);
    }
    switch (header.kind) {
        case wire::OpKind::complete: count_completions(header.origin, -1); return acknowledge(header);
        case wire::OpKind::flush: return acknowledge(header);
        default: return serve_transfer(op);
    }
}

void Target::serve_transfer(const OpMessage& op) {
    const auto& [header, strides, data, kernel, event] = op;
    Count described = 0;
    for (const Stride& stride : strides) {
        if (!regions_.cover(stride)) return drop_out_of_range(header, stride);
        require_valid(!__builtin_add_overflow(described, stride.bytes(), &described), header);
    }
    require_valid(header.bytes > 0 && header.bytes <= described, header);

    const bool one_run = strides.size() == 1 && strides[0].count == 1;
    const datatype::TypeRef type = one_run ? &datatype::byte_type() : datatype::type_of(strides);
    const Buffer memory = one_run ? Buffer{coll::displaced(base_, strides[0].start), described, type.get()}
                                  : Buffer{base_, 1, type.get()};
    switch (header.kind) {
        case wire::OpKind::update: return update(op, memory);
        case wire::OpKind::swap: return compare_and_swap(header, memory, data);
        case wire::OpKind::long_put: return server::receive_and_reply(comm_, header, memory);
        default: return server::reply(comm_, header, memory);
    }
}

void Target::drop_out_of_range(const wire::OpHeader& header, const Stride& stride) {
    const Buffer nothing = datatype::bytes_at(nullptr, 0);
    const bool reads = header.kind != wire::OpKind::long_put && header.reply_tag != wire::no_reply;
    if (reads) return server::reply(comm_, header, nothing);
    faults_.try_emplace(header.origin, wire::Fault{stride.start, header.bytes});
    if (header.kind == wire::OpKind::long_put) server::receive_and_reply(comm_, header, nothing);
}

void Target::update(const OpMessage& op, const Buffer& memory) const {
    const auto& [header, strides, data, kernel, event] = op;
    std::array<std::byte, wire::max_batch_bytes> old;
    const auto fetched = std::span(old).first(header.bytes);
    const bool fetches = header.reply_tag != wire::no_reply;
    const Buffer operand = comm::bytes_of_elements(data);
    const Buffer result = comm::bytes_of_elements(fetched);
    const Update update{header.operation, kernel, data.empty() ? nullptr : &operand, fetches ? &result : nullptr};
    update.apply(lock_table_.own().accumulate_lock, memory, 0, header.bytes);
    if (fetches) server::reply_with_copy(comm_, header, fetched);
}

void Target::compare_and_swap(const wire::OpHeader& header, const Buffer& memory,
                              std::span<const std::byte> data) const {
    require_valid(memory.dense(), header);
    std::array<std::byte, CompareSwap::max_bytes> old;
    CompareSwap{data.data(), data.data() + header.bytes, old.data(), header.bytes}.apply(
        lock_table_.own().accumulate_lock, memory.data());
    server::reply_with_copy(comm_, header, std::span(old).first(header.bytes));
}

void Target::count_completions(int origin, int more) {
    int& due = completions_due_[origin];
    awaited_origins_ += (due + more > 0 ? 1 : 0) - (due > 0 ? 1 : 0);
    if ((due += more) == 0) completions_due_.erase(origin);
}

void Target::acknowledge(const wire::OpHeader& header) {
    if (header.reply_tag == wire::no_reply) return;
    const auto fault = faults_.extract(header.origin);
    server::reply_with_copy(comm_, header, std::as_bytes(std::span(fault ? &fault.mapped() : nullptr, fault ? 1 : 0)));
}

}  // namespace weir::rma

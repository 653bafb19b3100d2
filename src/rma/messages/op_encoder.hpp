#pragma once

#include <vector>

#include "rma/messages/op_wire.hpp"

namespace weir::rma {

/// The orders that will go to a target as one message.
class OpBatch {
public:
    [[nodiscard]] Count free_bytes() const { return wire::max_batch_bytes - size_; }
    /// Empties it. The bytes stay valid until the next draft.
    [[nodiscard]] std::span<const std::byte> take() { return std::span(bytes_).first(std::exchange(size_, 0)); }

private:
    friend class OpEncoder;

    /// Empty until the first draft.
    std::vector<std::byte> bytes_;
    Count size_ = 0;
};

/// An order that is being written at the end of a batch, which has room for its head and a stride at least.
class OpEncoder {
public:
    OpEncoder(OpBatch& batch, const wire::OpHeader& header);

    /// What an order with a single stride takes beside its data.
    static constexpr Count overhead = sizeof(wire::OpHeader) + sizeof(datatype::Stride);

    enum class Payload : bool { separate, inlined };

    /// Says where the packed bytes of `target` from `from` on lie, up to `to` or as many whole units as fit.
    void add_strides(const Buffer& target, Count from, Count to, Payload data, Count unit = 1);
    /// Adds as many bytes of `operand` as were described.
    void add_data(const Buffer& operand, Count from);
    /// Makes it part of the batch.
    void finish();

    [[nodiscard]] Count first_address() const { return first_address_; }

    wire::OpHeader header;

private:
    OpBatch& batch_;
    Count end_;
    Count first_address_ = 0;
};

}  // namespace weir::rma

#include "diagnosis/check/type_check.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/core/error.hpp"
#include "datatype/typemap/signature.hpp"

namespace weir::diagnosis {
namespace {

using datatype::NamedType;

unsigned kind_of(const NamedType& type) {
    return static_cast<unsigned>(type.family) << 8 | static_cast<unsigned>(type.format);
}

/// A polynomial hash of a sequence, which does not depend on how the sequence was put together.
struct SequenceHash {
    std::uint64_t hash = 0;
    std::uint64_t power = 1;
    const NamedType* first = nullptr;
    bool mixed = false;
    bool untyped = false;

    void append(const SequenceHash& next) {
        if (next.first == nullptr) return;
        if (first == nullptr) first = next.first;
        *this = {hash * next.power + next.hash, power * next.power, first,
                 mixed || next.mixed || kind_of(*first) != kind_of(*next.first), untyped || next.untyped};
    }

    [[nodiscard]] SequenceHash repeated(Count times) const {
        SequenceHash all;
        for (SequenceHash doubled = *this; times > 0; times /= 2, doubled.append(doubled)) {
            if (times % 2 != 0) all.append(doubled);
        }
        return all;
    }
};

/// The hash of `bytes` of a shape that has just one basic type.
SequenceHash uniform_sequence(const datatype::Shape& shape, Count bytes) {
    constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;
    const NamedType& type = *shape.basic_type;
    const bool untyped = type.id == datatype::Named::byte || type.id == datatype::Named::packed;
    const Count unit = shape.size / shape.elements;
    return SequenceHash{(kind_of(type) + 1) * multiplier, multiplier, &type, false, untyped}.repeated(
        round_up(bytes, unit) / unit);
}

/// Hashes a prefix of a type signature. Types may nest to any depth and share parts, so the hasher does not recurse,
/// and hashes each signature's period once.
class SignatureHasher {
public:
    SequenceHash prefix(const datatype::Shape& whole, Count bytes) {
        SequenceHash all;
        if (whole.size == 0) return all;
        const datatype::Shape* shape = &whole;
        while (bytes > 0 && shape->signature != nullptr) {
            const datatype::Signature& signature = *shape->signature;
            all.append(whole_periods(*shape, bytes - bytes % signature.size));
            bytes %= signature.size;
            // Less than one period is left, so the prefix ends within some entry.
            for (const datatype::SignatureEntry& entry : signature.entries) {
                shape = &entry.type->shape();
                if (bytes < entry.count * shape->size) break;
                all.append(whole_periods(*shape, entry.count * shape->size));
                bytes -= entry.count * shape->size;
            }
        }
        if (bytes > 0) all.append(uniform_sequence(*shape, bytes));
        return all;
    }

private:
    SequenceHash whole_periods(const datatype::Shape& shape, Count bytes) {
        if (bytes == 0) return {};
        if (shape.signature != nullptr) hash_periods(*shape.signature);
        return cached_hash(shape, bytes);
    }

    [[nodiscard]] SequenceHash cached_hash(const datatype::Shape& shape, Count bytes) const {
        if (shape.signature == nullptr) return uniform_sequence(shape, bytes);
        return periods_.at(shape.signature).repeated(bytes / shape.signature->size);
    }

    void hash_periods(const datatype::Signature& outermost) {
        for (std::vector pending{&outermost}; !pending.empty();) {
            const datatype::Signature* next = pending.back();
            if (periods_.contains(next)) {
                pending.pop_back();
                continue;
            }
            for (const datatype::SignatureEntry& entry : next->entries) {
                const datatype::Signature* inner = entry.type->shape().signature;
                if (inner != nullptr && !periods_.contains(inner)) pending.push_back(inner);
            }
            if (pending.back() != next) continue;
            SequenceHash period;
            for (const datatype::SignatureEntry& entry : next->entries) {
                period.append(cached_hash(entry.type->shape(), entry.count * entry.type->size()));
            }
            periods_.emplace(next, period);
        }
    }

    std::unordered_map<const datatype::Signature*, SequenceHash> periods_;
};

}  // namespace

SignatureHash::SignatureHash(const datatype::Datatype& type, Count bytes) {
    const SequenceHash all = SignatureHasher().prefix(type.shape(), bytes);
    if (all.first == nullptr || all.untyped) return;
    constexpr std::uint64_t codes = std::uint64_t{1} << (64 - introspection::call_site_bits);
    code_ =
        all.mixed ? first_mixed + all.hash % (codes - first_mixed) : first_named + static_cast<unsigned>(all.first->id);
}

const NamedType* SignatureHash::named() const {
    return code_ >= first_named && code_ < first_mixed ? &datatype::named_types[code_ - first_named] : nullptr;
}

bool SignatureHash::matches(SignatureHash other) const {
    if (code_ == untyped || other.code_ == untyped || code_ == other.code_) return true;
    return named() != nullptr && other.named() != nullptr && kind_of(*named()) == kind_of(*other.named());
}

std::string SignatureHash::describe(Count bytes) const {
    if (named() == nullptr) return text("{} bytes{}", bytes, code_ == untyped ? "" : " of mixed types");
    const Count unit = std::max<Count>(1, datatype::predefined(named()->id).size());
    return text("{} {}", round_up(bytes, unit) / unit, named()->name);
}

void TypeCheck::add_label(p2p::SendRequest& send) {
    const std::uint64_t code = SignatureHash(*send.data.type, send.data.bytes()).code_;
    send.label = code << introspection::call_site_bits | introspection::find_call_site();
}

SignatureHash TypeCheck::hash_in(std::uint64_t label) {
    SignatureHash hash;
    hash.code_ = static_cast<std::uint32_t>(label >> introspection::call_site_bits);
    return hash;
}

bool TypeCheck::mismatches(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept {
    const Count bytes = receive.message_bytes;
    if (bytes > receive.buffer.bytes() || hash_in(label).matches({*receive.buffer.type, bytes})) return false;
    try {
        mismatched_labels_[&receive] = label;
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

void TypeCheck::throw_mismatch(const p2p::ReceiveRequest& receive) {
    const std::uint64_t label = mismatched_labels_.extract(&receive).mapped();
    const Count bytes = receive.message_bytes;
    const Error sent(ErrorClass::type,
                     text("rank {} sent {} at {}, and the receive takes them as {}", receive.source,
                          hash_in(label).describe(bytes), introspection::call_site_text(call_site_in(label)),
                          SignatureHash(*receive.buffer.type, bytes).describe(bytes)),
                     "use the same basic types, in the same order, in the send and the receive");
    throw sent.as_cause_of("the types of the send and the receive do not match");
}

}  // namespace weir::diagnosis

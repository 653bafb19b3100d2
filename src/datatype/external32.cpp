#include "datatype/external32.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "datatype/checked.hpp"
#include "datatype/numbers.hpp"
#include "datatype/signature.hpp"

namespace weir::datatype {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Goes through the values of a buffer in order. A complex number is two values.
class Values {
public:
    explicit Values(const Buffer& buffer) { enter({buffer.count, buffer.type}); }

    /// The type of the next value, which must exist.
    const NamedType& peek() {
        while (left_ == 0) {
            Level& level = levels_.back();
            if (level.next == level.signature->members.size()) {
                level.next = 0;
                if (--level.periods == 0) levels_.pop_back();
            } else {
                enter(level.signature->members[level.next++]);
            }
        }
        return *type_;
    }

    /// Passes values of that type, at most `most`, and says how many.
    Count take(Count most) {
        const Count count = std::min(most, left_);
        left_ -= count;
        return count;
    }

private:
    struct Level {
        const Signature* signature;
        Count periods;
        std::size_t next = 0;
    };

    void enter(Member member) {
        const Shape& shape = member.type->shape();
        const Count bytes = member.count * shape.size;
        if (shape.signature != nullptr) {
            levels_.push_back({shape.signature, bytes / shape.signature->size});
        } else if (bytes > 0) {
            type_ = shape.uniform;
            left_ = bytes / size_of(type_->format);
        }
    }

    std::vector<Level> levels_;
    const NamedType* type_ = nullptr;
    Count left_ = 0;
};

/// Room for one value of any type.
using Value = std::array<std::byte, 16>;

/// What fills the upper bytes of an integer whose external form has this highest byte.
std::byte extension(const NamedType& type, std::byte highest) {
    const bool negative = type.format == Format::int64 && (highest & std::byte{0x80}) != std::byte{0};
    return negative ? std::byte{0xff} : std::byte{0};
}

void encode(const NamedType& type, const std::byte* native, std::byte* external) {
    Value converted;
    if (type.format == Format::long_real) {
        store<Real128>(load<long double>(native), converted.data());
        native = converted.data();
    }
    std::reverse_copy(native, native + type.external_size, external);
    const auto is_lost = [&](std::byte byte) { return byte != extension(type, external[0]); };
    if (std::any_of(native + type.external_size, native + size_of(type.format), is_lost)) {
        throw Error(
            ErrorClass::conversion,
            text("a value of {} does not fit the {} bytes that it has in external32", type.name, type.external_size),
            "use a type of fixed width, such as MPI_INT64_T");
    }
}

void decode(const NamedType& type, const std::byte* external, std::byte* native) {
    std::reverse_copy(external, external + type.external_size, native);
    std::fill(native + type.external_size, native + size_of(type.format), extension(type, external[0]));
    if (type.format == Format::long_real) store(static_cast<long double>(load<Real128>(native)), native);
}

using Chunk = std::array<std::byte, 4 * kib>;

/// Calls `convert` for each of the next values that fits whole in `room`, and returns the part that they fill.
template <class Convert>
std::span<std::byte> convert_chunk(Values& values, std::span<std::byte> room, Convert convert) {
    Count used = 0;
    while (used < std::ssize(room)) {
        const NamedType& type = values.peek();
        const Count size = size_of(type.format);
        const Count count = values.take((std::ssize(room) - used) / size);
        if (count == 0) break;
        for (Count index = 0; index < count; ++index, used += size) convert(type, room.data() + used);
    }
    return room.first(used);
}

std::span<std::byte> room_for(Chunk& chunk, Count bytes) {
    return std::span(chunk).first(std::min(bytes, std::ssize(chunk)));
}

}  // namespace

Count external_bytes(Count count, const Datatype& type) { return checked::product(count, type.shape().external_size); }

void pack_external(const Buffer& from, std::byte* to) {
    Values values(from);
    Chunk chunk;
    for (Count done = 0; done < from.bytes();) {
        const std::span room = room_for(chunk, from.bytes() - done);
        pack(from, done, room);
        done += std::ssize(convert_chunk(values, room, [&to](const NamedType& type, const std::byte* native) {
            encode(type, native, to);
            to += type.external_size;
        }));
    }
}

void unpack_external(const std::byte* from, const Buffer& to) {
    Values values(to);
    Chunk chunk;
    for (Count done = 0; done < to.bytes();) {
        const std::span filled = convert_chunk(values, room_for(chunk, to.bytes() - done),
                                               [&from](const NamedType& type, std::byte* native) {
                                                   decode(type, from, native);
                                                   from += type.external_size;
                                               });
        unpack(filled, to, done);
        done += std::ssize(filled);
    }
}

}  // namespace weir::datatype

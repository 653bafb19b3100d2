#include "datatype/pack/external32.hpp"

#include <algorithm>
#include <array>

#include "datatype/derived/checked_math.hpp"
#include "datatype/predefined/number_formats.hpp"

namespace weir::datatype {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Room for one value of any type.
using Value = std::array<std::byte, 16>;

/// What fills the upper bytes of an integer whose external form has this highest byte.
std::byte sign_extension(const NamedType& type, std::byte highest) {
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
    const auto is_lost = [&](std::byte byte) { return byte != sign_extension(type, external[0]); };
    if (std::any_of(native + type.external_size, native + size_of(type.format), is_lost)) {
        throw Error(
            ErrorClass::conversion,
            text("a value of {} does not fit the {} bytes that it has in external32", type.name, type.external_size),
            "use a type of fixed width, such as MPI_INT64_T");
    }
}

void decode(const NamedType& type, const std::byte* external, std::byte* native) {
    std::reverse_copy(external, external + type.external_size, native);
    std::fill(native + type.external_size, native + size_of(type.format), sign_extension(type, external[0]));
    if (type.format == Format::long_real) store(static_cast<long double>(load<Real128>(native)), native);
}

/// Swaps the byte order of `count` values of `size` bytes, which serves to encode and to decode.
template <Count size>
void reverse_each(const std::byte* from, std::byte* to, Count count) {
    for (Count offset = 0; offset < count * size; offset += size) {
        if constexpr (size == 4) store(__builtin_bswap32(load<std::uint32_t>(from, offset)), to, offset);
        if constexpr (size == 8) store(__builtin_bswap64(load<std::uint64_t>(from, offset)), to, offset);
    }
}

/// Converts `count` values, whose sizes are given, by `convert` unless there is a faster way.
void convert_values(const NamedType& type, Count count, const std::byte* from, Count from_size, std::byte* to,
                    Count to_size, decltype(encode) convert) {
    if (from_size == to_size) {
        if (to_size == 1) return static_cast<void>(std::memcpy(to, from, count));
        if (to_size == 4) return reverse_each<4>(from, to, count);
        if (to_size == 8) return reverse_each<8>(from, to, count);
    }
    for (Count index = 0; index < count; ++index) convert(type, from + index * from_size, to + index * to_size);
}

using Chunk = std::array<std::byte, 4 * kib>;

/// Calls `convert` for the next elements that fit whole in `room`, a type at a time, and returns the part that they
/// fill. `convert` is given the number of values, of which a complex number has two.
template <class Convert>
std::span<std::byte> convert_chunk(ElementCursor& elements, std::span<std::byte> room, Convert convert) {
    Count used = 0;
    while (used < std::ssize(room)) {
        const Datatype& type = elements.peek();
        const Count bytes = type.size() * elements.take((std::ssize(room) - used) / type.size());
        if (bytes == 0) break;
        convert(*type.named(), bytes / size_of(type.named()->format), room.data() + used);
        used += bytes;
    }
    return room.first(used);
}

std::span<std::byte> room_for(Chunk& chunk, Count bytes) {
    return std::span(chunk).first(std::min(bytes, std::ssize(chunk)));
}

}  // namespace

Count external_bytes(Count count, const Datatype& type) { return checked::product(count, type.shape().external_size); }

void pack_external(const Buffer& from, ElementCursor next, Count offset, Count end, std::byte* to) {
    const auto encode_all = [&to](const NamedType& type, Count count, const std::byte* native) {
        convert_values(type, count, native, size_of(type.format), to, type.external_size, encode);
        to += count * type.external_size;
    };
    Chunk chunk;
    while (offset < end) {
        const std::span room = room_for(chunk, end - offset);
        pack(from, offset, room);
        offset += std::ssize(convert_chunk(next, room, encode_all));
    }
}

void unpack_external(const std::byte* from, const Buffer& to, ElementCursor next, Count offset, Count end) {
    const auto decode_all = [&from](const NamedType& type, Count count, std::byte* native) {
        convert_values(type, count, from, type.external_size, native, size_of(type.format), decode);
        from += count * type.external_size;
    };
    Chunk chunk;
    while (offset < end) {
        const std::span filled = convert_chunk(next, room_for(chunk, end - offset), decode_all);
        unpack(filled, to, offset);
        offset += std::ssize(filled);
    }
}

}  // namespace weir::datatype

#include "io/collective/exchange_message.hpp"

#include "base/core/error.hpp"
#include "datatype/predefined/number_formats.hpp"

namespace weir::io {

static_assert(ExchangeMessage::capacity <= IoBuffer::min_bytes);

ExchangeMessage::Header ExchangeMessage::header() const { return datatype::load<Header>(memory_); }

void ExchangeMessage::encode_runs(datatype::RunCursor& cursor, Count domain_offset) {
    const auto narrow = [](Count value) { return static_cast<std::uint32_t>(value); };
    Header header;
    while (!cursor.done()) {
        const Count space_left = capacity - list_bytes(header.entries + 1) - header.data_bytes;
        if (space_left <= 0) break;
        const datatype::Runs runs = cursor.peek(space_left);
        const Entry entry{narrow(runs.offset - domain_offset), narrow(runs.size), narrow(runs.count),
                          narrow(runs.count > 1 ? runs.stride : 0)};
        datatype::store(entry, memory_, list_bytes(header.entries++));
        header.data_bytes += runs.bytes();
        cursor.advance(runs.bytes());
    }
    header.more = cursor.done() ? 0 : 1;
    datatype::store(header, memory_);
}

void ExchangeMessage::for_each_run(Count domain_bytes,
                                   FunctionRef<void(const datatype::Runs&, std::byte*)> visit) const {
    const auto require = [](bool valid) {
        if (!valid) fail(ErrorClass::intern, "a message of a collective read or write is garbled");
    };
    require(list_bytes() + header().data_bytes <= capacity);
    std::span<std::byte> rest = data();
    for (Count index = 0; index < header().entries; ++index) {
        const auto entry = datatype::load<Entry>(memory_, list_bytes(index));
        const datatype::Runs runs{entry.offset, entry.size, entry.count, entry.stride};
        require(runs.size > 0 && runs.count > 0 && runs.count <= capacity);
        require(runs.bytes() <= std::ssize(rest) && runs.end() <= domain_bytes);
        visit(runs, rest.data());
        rest = rest.subspan(runs.bytes());
    }
}

}  // namespace weir::io

#include "io/datarep/datarep_converter.hpp"

#include "base/core/error.hpp"

namespace weir::io {

DatarepConverter::DatarepConverter(Budget& budget, const FileAccess& access, Count max_bytes)
    : access_(access),
      buffer_(budget, std::min(access.bytes(), std::max(max_bytes, IoBuffer::min_bytes))),
      position_(access.first),
      end_(access.end),
      remaining_(access.bytes() > 0 ? datatype::Buffer(access.memory) : datatype::bytes_at(nullptr, 0)),
      chunk_{remaining_} {}

FileAccess DatarepConverter::next() {
    FileAccess stored{access_.direction, access_.view};
    if (done()) return stored;
    chunk_ = {remaining_, chunk_.end_element, chunk_.end_element, chunk_.end_byte, chunk_.end_byte};
    take_chunk(buffer_.size());
    if (chunk_.file_bytes == 0) {
        fail(ErrorClass::conversion, "one {} takes more than {} in \"{}\"", remaining_.peek().name(),
             size_text(buffer_.size()), access_.view->datarep().name());
    }
    if (access_.writes()) convert();
    stored.memory.assign(datatype::bytes_at(buffer_.memory(chunk_.file_bytes), chunk_.file_bytes));
    stored.first = position_;
    stored.end = position_ + chunk_.file_bytes;
    return stored;
}

void DatarepConverter::finish(const Outcome& moved, AccessResult& whole) {
    if (done()) return moved.check();
    const bool cut_short = moved.bytes < chunk_.file_bytes;
    if (cut_short) take_chunk(moved.bytes);
    if (!access_.writes() && chunk_.file_bytes > 0) convert();
    position_ += chunk_.file_bytes;
    if (cut_short) end_ = position_;
    whole.bytes = chunk_.end_byte;
    whole.position = position_;
    moved.check();
}

/// Sets the chunk to as many elements as fit in `max_bytes` of the file.
void DatarepConverter::take_chunk(Count max_bytes) {
    remaining_ = chunk_.start;
    chunk_.end_element = chunk_.first_element;
    chunk_.end_byte = chunk_.first_byte;
    chunk_.file_bytes = 0;
    while (chunk_.end_byte < access_.memory.bytes()) {
        const datatype::Datatype& type = remaining_.peek();
        const Count stored_size = access_.view->datarep().size_of(type);
        const Count count = remaining_.take((max_bytes - chunk_.file_bytes) / stored_size);
        if (count == 0) break;
        chunk_.end_element += count;
        chunk_.end_byte += count * type.size();
        chunk_.file_bytes += count * stored_size;
    }
}

void DatarepConverter::convert() {
    std::byte* stored = buffer_.memory(chunk_.file_bytes);
    access_.view->datarep().convert(access_.direction, access_.memory, chunk_, stored);
}

}  // namespace weir::io

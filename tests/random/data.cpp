#include "data.hpp"

#include <cstring>

namespace model {
namespace {

constexpr MPI_Aint word_bytes = sizeof(Word);

void append(Shape& shape, const Shape& inner, int start, int copies) {
    for (int word = 0; word < copies * inner.size(); ++word) shape.offsets.push_back(start + inner.offset_of(word));
}

/// Blocks of `length` elements at these displacements, which count elements as `extent` does.
Shape in_blocks(const Shape& inner, const std::vector<int>& displacements, int length, int extent) {
    Shape shape{{}, extent * inner.extent};
    for (const int displacement : displacements) append(shape, inner, displacement * inner.extent, length);
    return shape;
}

void make_struct(Type& type, Rng& rng, int size, int depth) {
    const int first_size = rng.between(1, size - 1);
    const Type first = Type::random(rng, first_size, depth);
    const Type second = Type::random(rng, size - first_size, depth);
    const int first_start = second.shape.extent + rng.below(2);
    const int lengths[] = {1, 1};
    const MPI_Aint starts[] = {first_start * word_bytes, 0};
    const MPI_Datatype members[] = {first.handle, second.handle};
    type.shape = {{}, first_start + first.shape.extent + rng.below(2)};
    append(type.shape, first.shape, first_start, 1);
    append(type.shape, second.shape, 0, 1);
    Type unbounded;
    MPI_Type_create_struct(2, lengths, starts, members, &unbounded.handle);
    MPI_Type_create_resized(unbounded.handle, 0, type.shape.extent * word_bytes, &type.handle);
}

void make_repeated(Type& type, Rng& rng, int size, int depth) {
    const int copies = rng.divisor_of(size);
    const Type inner = Type::random(rng, size / copies, depth);
    const int blocks = rng.divisor_of(copies);
    const int length = copies / blocks;
    const int stride = length + rng.below(2);
    const int constructor = rng.below(4);
    std::vector<int> starts = rng.permutation(blocks);
    for (int block = 0; block < blocks; ++block) starts[block] = (constructor == 0 ? starts[block] : block) * stride;
    int extent = (blocks - 1) * stride + length;
    if (constructor == 0) {
        const std::vector<int> lengths(blocks, length);
        MPI_Type_indexed(blocks, lengths.data(), starts.data(), inner.handle, &type.handle);
    } else if (constructor == 1) {
        MPI_Type_vector(blocks, length, stride, inner.handle, &type.handle);
    } else if (constructor == 2) {
        MPI_Type_create_hvector(blocks, length, stride * inner.shape.extent * word_bytes, inner.handle, &type.handle);
    } else {
        const int whole[] = {blocks, stride};
        const int part[] = {blocks, length};
        const int corner[] = {0, stride - length};
        MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, inner.handle, &type.handle);
        for (int& start : starts) start += corner[1];
        extent = blocks * stride;
    }
    type.shape = in_blocks(inner.shape, starts, length, extent);
}

std::unique_ptr<Word[]> untouched(int length) {
    auto memory = std::make_unique_for_overwrite<Word[]>(length);
    std::memset(memory.get(), 0xee, length * sizeof(Word));
    return memory;
}

}  // namespace

Words words(Seed seed, int length) {
    Words values(length);
    auto value = static_cast<Word>(Rng(seed).next());
    for (Word *next = values.data(), *end = next + length; next != end; ++next) *next = value = value * 1664525 + 12345;
    return values;
}

void compare(const Word* found, const Word* expected, int length, const std::string& what) {
    if (length == 0 || std::memcmp(found, expected, length * sizeof(Word)) == 0) return;
    int word = 0;
    while (found[word] == expected[word]) ++word;
    fail(what + ": word " + std::to_string(word) + " of " + std::to_string(length) + " is " +
         std::to_string(found[word]) + ", not " + std::to_string(expected[word]));
}

Type Type::random(Rng& rng, int size, int depth) {
    Type type;
    const int kind = depth == 0 ? 0 : rng.below(8);
    if (kind <= 2) {
        if (size == 1) return type;
        MPI_Type_contiguous(size, MPI_UNSIGNED, &type.handle);
        type.shape = in_blocks({}, {0}, size, size);
    } else if (kind == 3) {
        const Type inner = random(rng, size, depth - 1);
        type.shape = {inner.shape.offsets, inner.shape.extent + rng.between(1, 2)};
        MPI_Type_create_resized(inner.handle, 0, type.shape.extent * word_bytes, &type.handle);
    } else if (kind == 4 && size > 1) {
        make_struct(type, rng, size, depth - 1);
    } else {
        make_repeated(type, rng, size, depth - 1);
    }
    MPI_Type_commit(&type.handle);
    return type;
}

void Type::free() {
    if (handle != MPI_UNSIGNED) MPI_Type_free(&handle);
    handle = MPI_UNSIGNED;
}

Buffer::Buffer(Type element, const std::vector<int>& lengths, Rng* scatter)
    : type(std::move(element)), counts(lengths.size()), displacements(lengths.size()) {
    const std::vector<int> order = scatter != nullptr ? scatter->permutation(lengths.size()) : std::vector<int>();
    int elements = 0;
    for (int position = 0; position < static_cast<int>(lengths.size()); ++position) {
        const int block = scatter != nullptr ? order[position] : position;
        counts[block] = (lengths[block] + type.shape.size() - 1) / type.shape.size();
        displacements[block] = elements;
        elements += counts[block] + (scatter != nullptr ? scatter->below(2) : 0);
    }
    span_ = (elements + 1) * type.shape.extent;
    memory_ = untouched(span_);
    expected_ = untouched(span_);
}

void Buffer::write(Word* memory, const Words& values, int block) const {
    const int size = type.shape.size();
    const int* offsets = type.shape.offsets.data();
    Word* element = memory + displacements[block] * type.shape.extent;
    int word = 0;
    for (const Word *next = values.data(), *end = next + values.size(); next != end; ++next) {
        element[offsets[word]] = *next;
        if (++word < size) continue;
        word = 0;
        element += type.shape.extent;
    }
}

void Buffer::set(const Words& values, int block) {
    write(memory_.get(), values, block);
    expect(values, block);
}

void Buffer::expect(const Words& values, int block) { write(expected_.get(), values, block); }

void Buffer::check_part(int first, const Words& values, const std::string& what) const {
    const auto length = static_cast<int>(values.size());
    Words found(length);
    for (int word = 0; word < length; ++word) found[word] = data()[type.shape.offset_of(first + word)];
    compare(found.data(), values.data(), length, what);
}

SharedBuffer any_buffer(Rng& rng, int unit, int length) {
    return std::make_shared<Buffer>(Type::random(rng, rng.divisor_of(unit)), std::vector{length});
}

}  // namespace model

#pragma once

// All data is words, which random datatypes lay out in buffers.

#include <mpi.h>

#include <memory>
#include <string>
#include <vector>

#include "rng.hpp"

namespace model {

using Word = unsigned;
using Words = std::vector<Word>;

/// Ends the job, and says how to run the same program again.
[[noreturn]] void fail(const std::string& problem);

/// The data that a seed stands for.
Words words(Seed seed, int length);
/// Fails if `found` and `expected` differ.
void compare(const Word* found, const Word* expected, int length, const std::string& what);

/// The model of a datatype, in units of words. The lower bound is 0.
struct Shape {
    [[nodiscard]] int size() const { return static_cast<int>(offsets.size()); }
    /// The offset of a word in an array of elements.
    [[nodiscard]] int offset_of(int word) const { return word / size() * extent + offsets[word % size()]; }

    std::vector<int> offsets{0};
    int extent = 1;
};

/// A committed datatype and its model.
class Type {
public:
    /// MPI_UNSIGNED.
    Type() = default;
    /// A random nesting of constructors that holds `size` words.
    static Type random(Rng& rng, int size, int depth = 2);
    Type(Type&& other) noexcept : shape(std::move(other.shape)), handle(std::exchange(other.handle, MPI_UNSIGNED)) {}
    ~Type() { free(); }

    /// Frees the handle, and keeps the shape.
    void free();

    Shape shape;
    MPI_Datatype handle = MPI_UNSIGNED;
};

/// Blocks of elements, together with the contents that the memory should have, gaps included.
class Buffer {
public:
    /// Lengths count words, and are rounded up to whole elements. With `scatter`, the blocks lie in any order.
    Buffer(Type element, const std::vector<int>& lengths, Rng* scatter = nullptr);

    [[nodiscard]] Word* data() const { return memory_.get(); }
    [[nodiscard]] int count() const { return counts.front(); }

    void set(const Words& values, int block = 0);
    void expect(const Words& values, int block = 0);
    void check(const std::string& what) const { compare(memory_.get(), expected_.get(), span_, what); }
    /// Checks only the words of the first block that start at `first`, since the others are undefined.
    void check_part(int first, const Words& values, const std::string& what) const;

    Type type;
    std::vector<int> counts;
    std::vector<int> displacements;

private:
    void write(Word* memory, const Words& values, int block) const;

    int span_ = 0;
    std::unique_ptr<Word[]> memory_;
    std::unique_ptr<Word[]> expected_;
};

using SharedBuffer = std::shared_ptr<Buffer>;

/// One block, of any datatype whose size divides `unit`.
SharedBuffer any_buffer(Rng& rng, int unit, int length);

}  // namespace model

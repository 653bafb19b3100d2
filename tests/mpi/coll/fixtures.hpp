#pragma once

#include <vector>

#include "support/world.hpp"

namespace test {

constexpr MPI_Comm world = MPI_COMM_WORLD;

enum class Form { blocking, nonblocking, persistent };

inline int finish(int code, MPI_Request& request, Form form) {
    if (code != MPI_SUCCESS) return code;
    if (form == Form::persistent) MPI_Start(&request);
    code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == Form::persistent) MPI_Request_free(&request);
    return code;
}

/// Runs a collective to its end in the given form, and gives its error code.
#define COLLECTIVE(form, Name, Iname, ...)                                                                            \
    [&] {                                                                                                             \
        if ((form) == test::Form::blocking) return MPI_##Name(__VA_ARGS__);                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                                       \
        const int code = (form) == test::Form::nonblocking ? MPI_##Iname(__VA_ARGS__, &request)                       \
                                                           : MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
        return test::finish(code, request, form);                                                                     \
    }()

/// Integers that are adjacent or have gaps between them. Gaps and unwritten elements hold `untouched`.
class Ints {
public:
    static constexpr int untouched = -1;

    Ints(int count, bool gaps) : stride_(gaps ? 2 : 1), values_(count * stride_ + 1, untouched) {
        if (!gaps) return;
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
        MPI_Type_commit(&type);
    }
    Ints(const Ints&) = delete;
    Ints& operator=(const Ints&) = delete;
    ~Ints() {
        if (type != MPI_INT) MPI_Type_free(&type);
    }

    [[nodiscard]] int* data() { return values_.data(); }
    [[nodiscard]] int extent() const { return stride_ * static_cast<int>(sizeof(int)); }

    /// Elements from `first` on count up from `start`, by `step`.
    void fill(int first, int count, int start, int step = 1) {
        int* values = data();
        for (int index = 0; index < count; ++index) values[(first + index) * stride_] = start + index * step;
    }

    [[nodiscard]] testing::AssertionResult holds(int first, int count, int start, int step = 1) {
        const int* values = data();
        for (int index = 0; index < count; ++index) {
            const int* value = values + (first + index) * stride_;
            if (*value != start + index * step || (stride_ > 1 && value[1] != untouched)) {
                return testing::AssertionFailure() << "element " << first << " + " << index << " of " << count << " is "
                                                   << *value << ", not " << start + index * step;
            }
        }
        return testing::AssertionResult(values_.back() == untouched) << "the end was overwritten";
    }

    MPI_Datatype type = MPI_INT;

private:
    int stride_;
    std::vector<int> values_;
};

/// One way to call a collective.
struct Case {
    Form form;
    int count;
    bool send_gaps;
    bool receive_gaps;
    bool in_place;
    int root;
};

/// Every form and variant with short vectors. With longer vectors, up to `long_count`, the forms alternate.
inline std::vector<Case> cases(int long_count) {
    std::vector<Case> all;
    const int size = size_of();
    const int middle_count = size > 8 ? 5 : 700;
    for (const int count : {0, 3, middle_count, long_count}) {
        for (int variant = 0; variant < (count == 3 && size <= 8 ? 12 : 4); ++variant) {
            const int number = static_cast<int>(all.size());
            const bool gaps = variant % 2 == 1;
            // Ranks differ in their datatypes too.
            all.push_back({static_cast<Form>(number % 3), count, gaps && (number / 4 + rank_in()) % 2 == 0, gaps,
                           variant / 2 % 2 == 1, number % size});
        }
    }
    return all;
}

/// Blocks of different lengths, some empty, in reverse order and with an element between them.
struct IrregularBlocks {
    template <class Length>
    IrregularBlocks(int blocks, const Length& length) : counts(blocks), displacements(blocks) {
        for (int block = blocks - 1; block >= 0; --block) {
            counts[block] = length(block);
            displacements[block] = span;
            span += counts[block] + 1;
        }
    }

    std::vector<int> counts;
    std::vector<int> displacements;
    int span = 0;
};

inline int irregular_count(int count, int seed) { return seed % 4 == 2 ? 0 : count + seed % 4; }

/// Reduces in the documented order: adjacent pairs, then adjacent pairs of the results.
template <class Value, class Combine>
Value tree_of(std::vector<Value> level, const Combine& combine) {
    while (level.size() > 1) {
        std::vector<Value> next;
        for (std::size_t left = 0; left < level.size(); left += 2) {
            next.push_back(left + 1 < level.size() ? combine(level[left], level[left + 1]) : level[left]);
        }
        level = next;
    }
    return level[0];
}

/// The first value of the block that one rank sends another.
inline int first_value(int from, int to = 0) { return from * 10'000'000 + to * 100'000; }

}  // namespace test

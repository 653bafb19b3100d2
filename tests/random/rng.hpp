#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace model {

using Seed = std::uint64_t;

/// A SplitMix64 generator. Its choices depend only on the seed, so all ranks with one seed choose alike.
class Rng {
public:
    explicit Rng(Seed seed, int first_key = 0, int second_key = 0) : state_(seed) {
        state_ = next() + first_key;
        state_ = next() + second_key;
    }

    Seed next() {
        Seed bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    int below(std::size_t end) { return static_cast<int>(next() % end); }
    int between(int least, int most) { return least + below(most - least + 1); }
    bool one_in(int cases) { return below(cases) == 0; }

    template <class Item>
    Item one_of(std::initializer_list<Item> items) {
        return items.begin()[below(items.size())];
    }
    template <class Item>
    Item one_of(const std::vector<Item>& items) {
        return items[below(items.size())];
    }

    int divisor_of(int number) {
        int divisor = between(1, number);
        while (number % divisor != 0) --divisor;
        return divisor;
    }

    /// The numbers from 0 to `size` - 1, shuffled.
    std::vector<int> permutation(std::size_t size) {
        std::vector<int> numbers(size);
        for (int last = 0; last < static_cast<int>(size); ++last) {
            numbers[last] = last;
            std::swap(numbers[last], numbers[below(last + 1)]);
        }
        return numbers;
    }

    /// A number of words. Most are small, and some reach each of the protocols and algorithms for long data.
    int length() {
        return below(one_of({3, 3, 12, 12, 12, 12, 70, 70, 70, 600, 600, 600, 5'000, 5'000, 20'000, 80'000}));
    }
    /// How many words a datatype holds.
    int unit() { return one_of({1, 1, 2, 3, 4, 6, 12}); }

private:
    Seed state_;
};

}  // namespace model

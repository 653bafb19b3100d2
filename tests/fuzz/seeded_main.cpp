// Gives each parser its samples, and seeded mutations of them. This needs no libFuzzer.

#include <random>

#include "target.hpp"

namespace {

constexpr int mutations_of_each_sample = 2000;

std::string mutated(std::string input, std::mt19937& rng) {
    for (unsigned changes = 1 + rng() % 4; changes > 0 && !input.empty(); --changes) {
        const std::size_t at = rng() % input.size();
        switch (rng() % 5) {
            case 0: input[at] = static_cast<char>(rng()); break;
            case 1: input[at] = static_cast<char>(input[at] ^ 1 << rng() % 8); break;
            case 2: input[at] = input[rng() % input.size()]; break;
            case 3: input.erase(at, rng() % 8); break;
            default: input.insert(at, input.substr(rng() % input.size(), rng() % 32));
        }
    }
    return input;
}

}  // namespace

int main() {
    for (const fuzz::Target& target : fuzz::all_targets()) {
        std::printf("%s\n", std::string(target.name).c_str());
        std::fflush(stdout);
        std::mt19937 rng(1);
        int refused = 0;
        for (const std::string& sample : target.samples) {
            fuzz::require(target.accepts(sample), "a sample is accepted");
            for (int count = 0; count < mutations_of_each_sample; ++count) {
                refused += target.accepts(mutated(sample, rng)) ? 0 : 1;
            }
        }
        fuzz::require(refused > 0, "some mutation is refused");
    }
}

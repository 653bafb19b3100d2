#include "base/core/secret.hpp"

#include <bit>
#include <charconv>
#include <utility>

#include "base/core/text.hpp"
#include "base/os/os.hpp"

namespace weir {
namespace {

struct SipState {
    std::array<std::uint64_t, 4> v;

    void rounds(int count) {
        for (; count > 0; --count) {
            mix(v[0], v[1], 13);
            v[0] = std::rotl(v[0], 32);
            mix(v[2], v[3], 16);
            mix(v[0], v[3], 21);
            mix(v[2], v[1], 17);
            v[2] = std::rotl(v[2], 32);
        }
    }

    static void mix(std::uint64_t& sum, std::uint64_t& other, int bits) {
        sum += other;
        other = std::rotl(other, bits) ^ sum;
    }

    void absorb(std::uint64_t word) {
        v[3] ^= word;
        rounds(2);
        v[0] ^= word;
    }
};

}  // namespace

Secret Secret::random() { return {{os::random_word(), os::random_word()}}; }

std::optional<Secret> Secret::from_text(std::string_view digits) {
    constexpr std::size_t per_word = 16;
    Secret secret;
    if (digits.size() != secret.words.size() * per_word) return std::nullopt;
    for (std::uint64_t& word : secret.words) {
        const char* end = digits.data() + per_word;
        if (std::from_chars(digits.data(), end, word, 16).ptr != end) return std::nullopt;
        digits.remove_prefix(per_word);
    }
    return secret;
}

std::string Secret::to_text() const { return text("{:016x}{:016x}", words[0], words[1]); }

std::uint64_t Secret::sign(std::span<const std::byte> message) const {
    SipState state{{words[0] ^ 0x736f6d6570736575, words[1] ^ 0x646f72616e646f6d, words[0] ^ 0x6c7967656e657261,
                    words[1] ^ 0x7465646279746573}};
    std::uint64_t word = 0;
    for (std::size_t at = 0; at < message.size(); ++at) {
        word |= std::to_integer<std::uint64_t>(message[at]) << (at % 8 * 8);
        if (at % 8 == 7) state.absorb(std::exchange(word, 0));
    }
    state.absorb(word | std::uint64_t{message.size()} << 56);
    state.v[2] ^= 0xff;
    state.rounds(4);
    return state.v[0] ^ state.v[1] ^ state.v[2] ^ state.v[3];
}

}  // namespace weir

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weir {

/// A random key of 128 bits. A process proves that it knows the key by signing a message, without revealing the key.
struct Secret {
    std::array<std::uint64_t, 2> words{};

    static Secret random();
    /// The inverse of `to_text`, which gives 32 hexadecimal digits.
    static std::optional<Secret> from_text(std::string_view digits);
    [[nodiscard]] std::string to_text() const;

    /// SipHash-2-4 of the message, with the secret as its key.
    [[nodiscard]] std::uint64_t sign(std::span<const std::byte> message) const;
};

}  // namespace weir

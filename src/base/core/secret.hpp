#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weir {

/// 128 random bits, which a process can prove to know without showing them.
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

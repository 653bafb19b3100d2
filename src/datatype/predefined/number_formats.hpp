#pragma once

#include <bit>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

/// The formats that C++ has no portable type for, and access to values of any alignment.
namespace weir::datatype {

using Int128 = __int128_t;
using Uint128 = __uint128_t;

/// IEEE binary128.
#if LDBL_MANT_DIG == 113
using Real128 = long double;
#else
using Real128 = __float128;
#endif

/// IEEE binary16. Arithmetic goes through float, which is wide enough that a sum or product is rounded correctly.
class Real16 {
public:
    Real16() = default;
    Real16(float value) {
        const auto all = std::bit_cast<std::uint32_t>(value);
        bits_ = (all >> 16 & sign_bit) | magnitude_bits(all & 0x7fff'ffff);
    }

    operator float() const {
        const std::uint32_t magnitude = bits_ & ~sign_bit;
        const auto widened = std::bit_cast<float>(magnitude << 13 | (magnitude >= infinity ? 0x7f80'0000 : 0));
        // The two exponents' biases differ by 112.
        return widened * ((bits_ & sign_bit) != 0 ? -0x1p112F : 0x1p112F);
    }

private:
    static constexpr std::uint32_t sign_bit = 0x8000;
    static constexpr std::uint32_t infinity = 0x7c00;
    static constexpr std::uint32_t quiet_nan = 0x7e00;

    static std::uint32_t magnitude_bits(std::uint32_t wide) {
        const auto value = std::bit_cast<float>(wide);
        if (value >= 0x1p16F) return infinity;
        // Adding 0.5 leaves the subnormal, rounded, in the low bits.
        if (value < 0x1p-14F) return std::bit_cast<std::uint32_t>(value + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
        if (__builtin_isnan(value)) return quiet_nan;
        return (wide - (112U << 23) + 0xfff + (wide >> 13 & 1)) >> 13;
    }

    std::uint16_t bits_;
};

/// bfloat16: the upper half of a float, rounded to even.
class BFloat16 {
public:
    BFloat16() = default;
    BFloat16(float value) {
        const auto all = std::bit_cast<std::uint32_t>(value);
        bits_ = __builtin_isnan(value) ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
    }

    operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

private:
    std::uint16_t bits_;
};

template <class T>
[[gnu::always_inline]] inline T load(const void* base, std::ptrdiff_t offset = 0) {
    T value;
    std::memcpy(&value, static_cast<const std::byte*>(base) + offset, sizeof value);
    return value;
}

/// The six unused bytes of x86's long double become zero, so that equal values have equal bits.
template <class T>
[[gnu::always_inline]] inline void store(T value, void* base, std::ptrdiff_t offset = 0) {
    constexpr std::size_t used = std::is_same_v<T, long double> && LDBL_MANT_DIG == 64 ? 10 : sizeof(T);
    std::byte* to = static_cast<std::byte*>(base) + offset;
    std::memcpy(to, &value, used);
    if constexpr (used < sizeof(T)) std::memset(to + used, 0, sizeof(T) - used);
}

}  // namespace weir::datatype

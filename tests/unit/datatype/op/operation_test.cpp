#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <random>

#include "../support.hpp"
#include "datatype/op/operation.hpp"
#include "datatype/predefined/number_formats.hpp"
#include "datatype/predefined/type_lookup.hpp"

namespace weir::datatype {
namespace {

template <class T>
T reduced(Builtin builtin, Named id, T left, T right) {
    predefined(builtin).check(predefined(id));
    predefined(builtin).apply(&left, &right, 1, predefined(id));
    return right;
}

template <class T>
void expect_integer(std::initializer_list<Named> ids) {
    const T all_ones = ~T{0};
    const T top_bit = Uint128{1} << (8 * sizeof(T) - 1);
    const bool is_signed = all_ones < T{1};
    const std::initializer_list<std::tuple<Builtin, T, T, T>> cases{
        {Builtin::max, all_ones, 3, is_signed ? T{3} : all_ones},
        {Builtin::min, all_ones, 3, is_signed ? all_ones : T{3}},
        {Builtin::sum, all_ones, 3, 2},
        {Builtin::prod, all_ones, 3, static_cast<T>(-3)},
        {Builtin::land, top_bit, 2, 1},
        {Builtin::land, 0, 2, 0},
        {Builtin::lor, top_bit, 0, 1},
        {Builtin::lxor, top_bit, 2, 0},
        {Builtin::band, all_ones, top_bit, top_bit},
        {Builtin::bor, 6, 3, 7},
        {Builtin::bxor, 6, 3, 5}};
    for (const Named id : ids) {
        ASSERT_EQ(predefined(id).size(), sizeof(T));
        for (const auto& [builtin, left, right, expected] : cases) {
            EXPECT_TRUE(reduced(builtin, id, left, right) == expected)
                << predefined(builtin).name() << " of " << info_of(id).name;
        }
    }
}

TEST(Builtins, ReduceIntegers) {
    expect_integer<char>({Named::c_char});
    expect_integer<std::int8_t>({Named::c_signed_char, Named::int8, Named::integer1});
    expect_integer<std::int16_t>({Named::c_short, Named::int16, Named::integer2});
    expect_integer<std::int32_t>({Named::c_int, Named::int32, Named::integer, Named::integer4});
    expect_integer<std::int64_t>(
        {Named::c_long, Named::c_long_long, Named::int64, Named::integer8, Named::aint, Named::offset, Named::count});
    expect_integer<Int128>({Named::integer16});
    expect_integer<std::uint8_t>({Named::c_unsigned_char, Named::uint8});
    expect_integer<std::uint16_t>({Named::c_unsigned_short, Named::uint16});
    expect_integer<std::uint32_t>({Named::c_unsigned, Named::uint32});
    expect_integer<std::uint64_t>({Named::c_unsigned_long, Named::c_unsigned_long_long, Named::uint64});
}

template <class T>
void expect_real(std::initializer_list<Named> reals, std::initializer_list<Named> complexes) {
    for (const Named id : reals) {
        const auto result = [id](Builtin builtin) { return static_cast<float>(reduced<T>(builtin, id, 1.5F, -4.0F)); };
        EXPECT_EQ((std::array{result(Builtin::max), result(Builtin::min), result(Builtin::sum), result(Builtin::prod)}),
                  (std::array{1.5F, -4.0F, -2.5F, -6.0F}))
            << info_of(id).name;
    }
    for (const Named id : complexes) {
        const auto result = [id](Builtin builtin) {
            const auto parts = reduced<std::array<T, 2>>(builtin, id, {1.0F, 2.0F}, {3.0F, -4.0F});
            return std::complex(static_cast<float>(parts[0]), static_cast<float>(parts[1]));
        };
        EXPECT_EQ(result(Builtin::sum), std::complex(4.0F, -2.0F)) << info_of(id).name;
        EXPECT_EQ(result(Builtin::prod), std::complex(11.0F, 2.0F)) << info_of(id).name;
    }
}

TEST(Builtins, ReduceRealAndComplexNumbers) {
    expect_real<Real16>({Named::real2, Named::c_float16}, {Named::complex4});
    expect_real<BFloat16>({Named::bfloat16}, {});
    expect_real<float>({Named::c_float, Named::real, Named::real4},
                       {Named::c_float_complex, Named::cxx_float_complex, Named::complex, Named::complex8});
    expect_real<double>({Named::c_double, Named::double_precision, Named::real8},
                        {Named::c_double_complex, Named::cxx_double_complex, Named::double_complex, Named::complex16});
    expect_real<long double>({Named::c_long_double}, {Named::c_long_double_complex, Named::cxx_long_double_complex});
    expect_real<Real128>({Named::real16}, {Named::complex32});
}

TEST(Builtins, HalfPrecisionRoundsToEven) {
    const auto bits_of = [](float value) { return std::bit_cast<std::uint16_t>(Real16(value)); };
    const auto value_of = [](std::uint16_t bits) -> float { return std::bit_cast<Real16>(bits); };
    EXPECT_EQ(value_of(0x0001), 0x1p-24F);
    EXPECT_EQ(value_of(0xfbff), -65504.0F);
    EXPECT_EQ(value_of(0x7c00), INFINITY);
    EXPECT_EQ(bits_of(65520.0F), 0x7c00);
    EXPECT_TRUE(std::isnan(value_of(bits_of(NAN))));
    for (std::uint16_t bits = 0; bits < 0x7bff; ++bits) {
        ASSERT_EQ(bits_of(value_of(bits)), bits);
        ASSERT_EQ(bits_of((value_of(bits) + value_of(bits + 1)) / 2), bits + bits % 2);
    }
    EXPECT_EQ(static_cast<float>(BFloat16(1.0F + 0x1p-8F)), 1.0F);
    EXPECT_EQ(static_cast<float>(BFloat16(1.0F + 0x3p-8F)), 1.0F + 0x1p-6F);
}

template <class Value, class Index = int>
void expect_located(Named id) {
    using Pair = std::pair<Value, Index>;
    EXPECT_EQ(reduced<Pair>(Builtin::maxloc, id, {5, 9}, {-1, 2}), Pair(5, 9));
    EXPECT_EQ(reduced<Pair>(Builtin::minloc, id, {5, 9}, {-1, 2}), Pair(-1, 2));
    EXPECT_EQ(reduced<Pair>(Builtin::maxloc, id, {5, 1}, {5, 2}), Pair(5, 1));
    EXPECT_EQ(reduced<Pair>(Builtin::minloc, id, {5, 3}, {5, 2}), Pair(5, 2));
}

TEST(Builtins, LocateExtremesAtTheLeastIndex) {
    expect_located<short>(Named::short_int);
    expect_located<int>(Named::two_int);
    expect_located<int>(Named::two_integer);
    expect_located<long>(Named::long_int);
    expect_located<float>(Named::float_int);
    expect_located<double>(Named::double_int);
    expect_located<long double>(Named::long_double_int);
    expect_located<float, float>(Named::two_real);
    expect_located<double, double>(Named::two_double_precision);
}

TEST(Builtins, RejectTypesThatTheyAreNotDefinedFor) {
    const auto error_of = [](Builtin builtin, const Datatype& type) {
        return failure_of([&] { predefined(builtin).check(type); });
    };
    const TypeRef mixed = structure(Numbers{1, 1}, Numbers{0, 8}, Types{&double_type, &int_type});
    EXPECT_EQ(error_of(Builtin::sum, *mixed), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::band, double_type), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::max, predefined(Named::complex)), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::sum, predefined(Named::logical)), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::sum, predefined(Named::two_int)), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::maxloc, int_type), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::replace, int_type), ErrorClass::op);
    EXPECT_EQ(error_of(Builtin::sum, f90_real(10, 10)), ErrorClass::success);
    EXPECT_EQ(error_of(Builtin::sum, *contiguous(0, int_type)), ErrorClass::success);
}

TEST(Builtins, LeaveTheGapsOfADerivedTypeAlone) {
    using Pair = std::pair<double, int>;
    constexpr int pairs = 1000;
    const TypeRef every_other = vector(pairs, 1, 2, predefined(Named::double_int));
    std::vector<Pair> in;
    std::vector<Pair> inout(2 * pairs, {500.5, -1});
    std::vector<Pair> expected = inout;
    for (int index = 0; index < 2 * pairs; ++index) {
        in.emplace_back(index, index);
        if (index % 2 == 0 && index > 500) expected[index] = in[index];
    }
    predefined(Builtin::maxloc).apply(in.data(), inout.data(), 1, *every_other);
    EXPECT_EQ(inout, expected);
}

/// The whole of a vector, at odd addresses and in place, gives the bits that its elements give one by one.
void expect_same_bits_everywhere(Kernel kernel, std::mt19937& random) {
    const Count bytes = 131 * kernel.unit;
    // With this bit clear no real is a NaN, whose payload is not promised.
    const auto noise = [&] { return static_cast<char>(random() & 0xbf); };
    std::string left(1 + bytes, 0);
    std::string right = left;
    std::string expected = left;
    std::generate(left.begin() + 1, left.end(), noise);
    std::generate(right.begin() + 1, right.end(), noise);
    for (Count at = 1; at <= bytes; at += kernel.unit) kernel.run(&left[at], &right[at], &expected[at], kernel.unit);

    std::string out = left;
    kernel.run(&out[1], &right[1], &out[1], bytes);
    EXPECT_TRUE(out == expected);
    kernel.run(&left[1], &right[1], &right[1], bytes);
    EXPECT_TRUE(right == expected);
}

TEST(Kernels, GiveTheSameBitsAtAnyPositionAndLength) {
    std::mt19937 random(1);
    for (std::size_t index = 0; index < builtin_count; ++index) {
        const Operation& operation = predefined(static_cast<Builtin>(index));
        for (const NamedType& named : named_types) {
            if (named.family == Family::marker) continue;
            SCOPED_TRACE(testing::Message() << operation.name() << " of " << named.name);
            if (const Kernel kernel = operation.kernel(predefined(named.id)))
                expect_same_bits_everywhere(kernel, random);
        }
    }
}

TEST(UserOperations, AreCalledInPartsThatTheirCountCanHold) {
    struct Subtract : UserFunction {
        [[nodiscard]] Count max_count() const override { return 2; }
        void call(const void* in, void* inout, Count count, const Datatype& type) const override {
            EXPECT_LE(count, 2);
            for (Count at = 0; at < count * type.extent(); at += type.extent()) {
                store(load<int>(in, at) - load<int>(inout, at), inout, at);
            }
        }
    };
    const auto operation = make_ref<Operation>(std::make_unique<Subtract>(), false);
    const std::array in{10, 0, 20, 0, 30};
    std::array inout{1, 7, 2, 7, 3};
    operation->apply(in.data(), inout.data(), 3, *resized(int_type, 0, 8));
    EXPECT_EQ(inout, (std::array{9, 7, 18, 7, 27}));
}

}  // namespace
}  // namespace weir::datatype

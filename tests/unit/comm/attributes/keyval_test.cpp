#include "comm/attributes/attributes.hpp"

#include <gtest/gtest.h>

#include <functional>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

using Ints = std::vector<int>;

/// Runs `on_erase` as its delete callback, and copies values as they are.
class Scripted : public Keyval {
public:
    Scripted() : Keyval(ObjectKind::window) {}

    [[nodiscard]] std::optional<AttributeValue> copy(ObjectHandle /*from*/,
                                                     const AttributeValue& value) const override {
        return value;
    }
    void erase(ObjectHandle /*from*/, const AttributeValue& /*value*/) const override { on_erase(); }

    std::function<void()> on_erase = [] {};
};

const AttributeValue seven(AttributeValue::Form::address, 7);

TEST(AttributeValue, GivesCAPointerToWhatFortranSet) {
    const AttributeValue integer(AttributeValue::Form::integer, -5);
    const AttributeValue address(AttributeValue::Form::address, std::intptr_t{1} << 40);
    EXPECT_EQ(*static_cast<int*>(integer.for_c()), -5);
    EXPECT_EQ(integer.for_fortran(), -5);
    EXPECT_EQ(*static_cast<std::intptr_t*>(address.for_c()), std::intptr_t{1} << 40);
    EXPECT_EQ(AttributeValue(AttributeValue::Form::pointer, 64).for_c(), reinterpret_cast<void*>(64));
}

TEST(Attributes, SurviveCallbacksThatChangeThem) {
    const auto first = make_ref<Scripted>();
    const auto late = make_ref<Scripted>();
    Keyval::register_key(first);
    Keyval::register_key(late);
    Attributes attributes;
    Ints calls;
    first->on_erase = [&] {
        calls.push_back(1);
        attributes.erase(0, *first);
        EXPECT_THROW(attributes.set(0, *first, seven), Error);
        attributes.set(0, *late, seven);
    };
    late->on_erase = [&] { calls.push_back(2); };
    attributes.set(0, *first, seven);
    attributes.clear(0);
    EXPECT_EQ(calls, (Ints{1, 2}));
    EXPECT_TRUE(attributes.empty());
    first->free();
    late->free();
}

TEST(Keyval, LastsUntilItsLastAttributeIsGone) {
    const int number = Keyval::register_key(make_ref<Scripted>());
    Keyval& keyval = Keyval::find(number, Keyval::ObjectKind::window);
    EXPECT_THROW((void)Keyval::find(number, Keyval::ObjectKind::datatype), Error);
    Attributes attributes;
    attributes.set(0, keyval, seven);
    keyval.free();
    keyval.free();
    EXPECT_EQ(&Keyval::find(number, Keyval::ObjectKind::window), &keyval);
    attributes.erase(0, keyval);
    EXPECT_THROW((void)Keyval::find(number, Keyval::ObjectKind::window), Error);
}

}  // namespace
}  // namespace weir::comm

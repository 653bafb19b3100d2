#include "base/core/secret.hpp"

#include <gtest/gtest.h>

namespace weir {
namespace {

TEST(Secret, SignsAsSipHashsPublishedVectorsSay) {
    const Secret secret{{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
    std::array<std::byte, 15> message{};
    for (std::size_t at = 0; at < message.size(); ++at) message[at] = static_cast<std::byte>(at);
    EXPECT_EQ(secret.sign(message), 0xa129ca6149be45e5U);
    EXPECT_EQ(secret.sign({}), 0x726fdb47dd0e0e31U);
}

TEST(Secret, ComesBackFromItsText) {
    const Secret secret{{1, 0xfedcba9876543210}};
    EXPECT_EQ(Secret::from_text(secret.to_text()).value_or(Secret{}).words, secret.words);
    EXPECT_FALSE(Secret::from_text("0123"));
    EXPECT_FALSE(Secret::from_text(std::string(31, '0') + "g"));
}

}  // namespace
}  // namespace weir

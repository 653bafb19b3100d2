#include "base/streaming.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace weir {
namespace {

TEST(Streaming, CopiesExactlyAtAnyAlignment) {
    std::vector<std::byte> source(3100);
    for (std::size_t at = 0; at < source.size(); ++at) source[at] = static_cast<std::byte>(at % 251 + 1);
    for (int start = 0; start <= cache_line; ++start) {
        for (const int bytes : {0, 1, 63, 64, 65, 128, 333, 3000}) {
            std::vector<std::byte> target(3200);
            std::vector<std::byte> expected = target;
            std::copy_n(source.begin() + 3, bytes, expected.begin() + start);
            stream_bytes(std::span(source).subspan(3, bytes), &target[start]);
            ASSERT_EQ(target, expected) << bytes << " bytes at " << start;
        }
    }
}

}  // namespace
}  // namespace weir

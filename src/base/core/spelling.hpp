#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace weir {

/// The name that a user most likely meant, if any is close to what they typed.
std::optional<std::string_view> nearest_name(std::string_view typed, std::span<const std::string_view> names);

}  // namespace weir

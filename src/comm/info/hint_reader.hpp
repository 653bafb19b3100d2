#pragma once

#include <optional>
#include <span>

#include "base/core/text_fields.hpp"
#include "comm/info/info.hpp"
#include "comm/info/startup_info.hpp"

namespace weir::comm {

inline constexpr std::string_view asserted_kinds_key = "mpi_assert_memory_alloc_kinds";

/// Reads hints from an info object. A null object, for MPI_INFO_NULL, sets no key. Each `read_` function leaves its
/// output unchanged if the key is not set or the value is not valid.
class HintReader {
public:
    explicit HintReader(const Info* info) : info_(info) {}

    /// The value as the program gave it, or null.
    [[nodiscard]] const std::string* find(std::string_view key) const {
        return info_ != nullptr ? info_->find(key) : nullptr;
    }
    /// The value without surrounding blanks. Empty if the key is not set.
    [[nodiscard]] std::string_view value(std::string_view key) const {
        const std::string* found = find(key);
        return found != nullptr ? trimmed(*found) : "";
    }
    /// Empty unless the value is "true" or "false", ignoring case.
    [[nodiscard]] std::optional<bool> flag(std::string_view key) const {
        const std::string word = lower_case(value(key));
        return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
    }
    /// `names` are in the order of the enumerators.
    template <class Enum>
    void read_choice(std::string_view key, std::span<const std::string_view> names, Enum& choice) const {
        const auto name = std::find(names.begin(), names.end(), lower_case(value(key)));
        if (name != names.end()) choice = static_cast<Enum>(name - names.begin());
    }
    void read_asserted_kinds(std::optional<std::string>& kinds) const {
        const std::string* list = find(asserted_kinds_key);
        if (list != nullptr && supports_all_memory_kinds(*list)) kinds = *list;
    }

private:
    const Info* info_;
};

}  // namespace weir::comm

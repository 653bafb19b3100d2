#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ref.hpp"

namespace weir::comm {

/// Keys with their values, in the order in which the keys were first set. It needs no runtime.
class Info : public Counted {
public:
    struct Entry {
        std::string key;
        std::string value;
    };

    Info() = default;
    explicit Info(std::span<const Entry> entries) : entries_(entries.begin(), entries.end()) {}

    [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
    /// Null when the key is not set.
    [[nodiscard]] const std::string* find(std::string_view key) const;
    /// Whether the key has this value, but for case and surrounding blanks.
    [[nodiscard]] bool says(std::string_view key, std::string_view word) const;
    void set(std::string_view key, std::string_view value);
    /// Throws when the key is not set.
    void erase(std::string_view key);

private:
    std::vector<Entry> entries_;
};

/// Sets the keys of MPI_INFO_ENV that hold before MPI_Init too: command, argv, host, arch and wdir.
/// A value that would be longer than `longest_value` is cut. With no `arguments`, the process's own are used.
void describe_process(Info& info, std::span<const char* const> arguments, std::size_t longest_value);

}  // namespace weir::comm

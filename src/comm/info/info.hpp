#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/count.hpp"
#include "base/memory/ref.hpp"

namespace weir::comm {

/// An MPI info object: keys and values, in the order in which the keys were first set. Usable before MPI_Init.
/// Finding, setting and erasing a key, and finding the nth key, each take logarithmic time.
class Info : public RefCounted {
public:
    struct Entry {
        std::string key;
        std::string value;
    };

    Info() = default;
    explicit Info(std::span<const Entry> entries);

    [[nodiscard]] Count size() const { return std::ssize(by_key_); }
    [[nodiscard]] std::vector<Entry> entries() const;
    /// `n` counts from 0, and must be below `size()`.
    [[nodiscard]] const std::string& nth_key(Count n) const;
    /// Null when the key is not set.
    [[nodiscard]] const std::string* find(std::string_view key) const;
    /// Whether the key's value is `word`, ignoring case and surrounding blanks.
    [[nodiscard]] bool value_equals(std::string_view key, std::string_view word) const;
    void set(std::string_view key, std::string_view value);
    /// Throws when the key is not set.
    void erase(std::string_view key);

private:
    struct Value {
        std::string text;
        std::size_t slot = 0;
    };
    using Item = std::pair<const std::string, Value>;
    struct Slot {
        /// Null once the key is erased.
        Item* item;
        /// A node of a Fenwick tree that counts the slots which have an item.
        Count items;
    };

    void append_slot(Item& item);
    void drop_empty_slots();

    std::map<std::string, Value, std::less<>> by_key_;
    /// In the order in which the keys were first set. At most half of the slots are empty.
    std::vector<Slot> slots_;
};

/// Sets the keys of MPI_INFO_ENV that are known before MPI_Init too: command, argv, host, arch and wdir.
/// Values are truncated to `longest_value`. With no `arguments`, the process's own command line is used.
void fill_env_info(Info& info, std::span<const char* const> arguments, std::size_t longest_value);

}  // namespace weir::comm

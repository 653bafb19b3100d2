#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/count.hpp"
#include "base/memory/ref.hpp"

namespace weir::comm {

/// Keys with their values, in the order in which the keys were first set. It needs no runtime.
/// Finding, setting and erasing a key, and finding the nth, each take logarithmic time.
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
    /// `n` is from 0, and below the size.
    [[nodiscard]] const std::string& nth_key(Count n) const;
    /// Null when the key is not set.
    [[nodiscard]] const std::string* find(std::string_view key) const;
    /// Whether the key has this value, but for case and surrounding blanks.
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
    /// In the order of the keys. At most half of them are empty.
    std::vector<Slot> slots_;
};

/// Sets the keys of MPI_INFO_ENV that hold before MPI_Init too: command, argv, host, arch and wdir.
/// A value that would be longer than `longest_value` is cut. With no `arguments`, the process's own are used.
void fill_env_info(Info& info, std::span<const char* const> arguments, std::size_t longest_value);

}  // namespace weir::comm

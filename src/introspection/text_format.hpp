#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/core/error.hpp"
#include "base/os/os.hpp"
#include "introspection/call_site.hpp"

// Pieces of the text of reports.
namespace weir::introspection {

/// Any bytes as valid UTF-8 with no control character, so that they stay text in a terminal, a line or a page.
std::string printable(std::string_view bytes);

/// As in "250 ms", "1.5 s" or "3 min 20 s".
std::string time_text(os::Nanoseconds time);

/// The lines under the head of a failure: its chain of causes, the place of the call, and what to try.
std::string error_details(const Error& error, CallSite call_site);

/// Texts in records of a fixed size. What does not fit is cut.
template <std::size_t capacity>
class FixedText {
public:
    FixedText& operator=(std::string_view words) {
        chars_[words.copy(chars_.data(), capacity - 1)] = '\0';
        return *this;
    }
    /// It is safe on a record that another process wrote.
    [[nodiscard]] std::string get() const {
        const std::string_view all(chars_.data(), capacity);
        return printable(all.substr(0, all.find('\0')));
    }

private:
    std::array<char, capacity> chars_{};
};

}  // namespace weir::introspection

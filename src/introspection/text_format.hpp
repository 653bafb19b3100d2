#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/core/error.hpp"
#include "base/os/os.hpp"
#include "introspection/call_site.hpp"

// Formatting that error messages, reports and `weir top` share.
namespace weir::introspection {

/// Escapes control characters and invalid UTF-8, so that any bytes are safe in a terminal, a report line or HTML.
std::string printable(std::string_view bytes);

/// As in "250 ms", "1.5 s" or "3 min 20 s".
std::string time_text(os::Nanoseconds time);

/// The lines below an error's headline: the chain of causes, the call site, and what to try.
std::string error_details(const Error& error, CallSite call_site);

/// A string inside a record of a fixed size. Longer texts are truncated.
template <std::size_t capacity>
class FixedText {
public:
    FixedText& operator=(std::string_view words) {
        chars_[words.copy(chars_.data(), capacity - 1)] = '\0';
        return *this;
    }
    /// Safe even on a record that another process wrote.
    [[nodiscard]] std::string get() const {
        const std::string_view all(chars_.data(), capacity);
        return printable(all.substr(0, all.find('\0')));
    }

private:
    std::array<char, capacity> chars_{};
};

}  // namespace weir::introspection

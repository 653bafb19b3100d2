#include "introspection/text_format.hpp"

#include <bit>

namespace weir::introspection {
namespace {

/// The length of the printable character that `bytes` start with, or zero.
std::size_t character_length(std::string_view bytes) {
    const auto first = static_cast<unsigned char>(bytes[0]);
    const auto length = static_cast<std::size_t>(std::countl_one(first));
    if (length == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
    if (length == 1 || length > 4 || length > bytes.size()) return 0;
    char32_t code = first & (0x7fU >> length);
    for (const unsigned char next : bytes.substr(1, length - 1)) {
        if ((next & 0xc0) != 0x80) return 0;
        code = code << 6 | (next & 0x3fU);
    }
    const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
    return code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

}  // namespace

std::string printable(std::string_view bytes) {
    std::string shown;
    while (!bytes.empty()) {
        const std::size_t length = character_length(bytes);
        shown +=
            length > 0 ? std::string(bytes.substr(0, length)) : text("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
        bytes.remove_prefix(length > 0 ? length : 1);
    }
    return shown;
}

std::string time_text(os::Nanoseconds time) {
    const Count seconds = time / os::second;
    if (seconds < 1) return text("{} ms", time / os::millisecond);
    if (seconds < 60) return text("{}.{} s", seconds, time % os::second * 10 / os::second);
    return seconds < 3600 ? text("{} min {} s", seconds / 60, seconds % 60)
                          : text("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

std::string error_details(const Error& error, CallSite call_site) {
    std::string lines = "  cause: " + error.cause() + '\n';
    for (std::size_t link = 0; (link = lines.find(Error::cause_separator, link)) != std::string::npos;) {
        lines.replace(link, Error::cause_separator.size(), ",\n         because ");
    }
    if (call_site != no_call_site) lines += text("  at:    {}\n", call_site_text(call_site));
    if (!error.advice().empty()) lines += text("  try:   {}\n", error.advice());
    return lines;
}

}  // namespace weir::introspection

#include "transport/tcp/contact_address.hpp"

#include <algorithm>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"

namespace weir::transport::tcp {
namespace {

/// The number changes with the format of the contact address, the handshake or the frames.
constexpr std::string_view contact_version = "tcp1";
constexpr std::string_view no_key = "-";

}  // namespace

std::optional<ContactAddress> ContactAddress::from_text(std::string_view written) {
    if (written.size() > max_length || take_field(written, ',') != contact_version) return std::nullopt;
    ContactAddress contact{.host = sanitized_host_name(take_field(written, ','))};
    const auto port = parse_number<std::uint16_t>(take_field(written, ','));
    const auto initial_credit = parse_number<std::uint32_t>(take_field(written, ','));
    const std::string_view key = take_field(written, ',');
    contact.key = Secret::from_text(key);
    if (!port || *port == 0 || !initial_credit || (!contact.key && key != no_key) || written.empty())
        return std::nullopt;
    contact.port = *port;
    contact.initial_credit = *initial_credit;
    while (!written.empty()) {
        const std::optional<Address> address = Address::from_text(take_field(written, ','));
        if (!address) return std::nullopt;
        contact.addresses.push_back(*address);
    }
    return contact;
}

std::string ContactAddress::to_text() const {
    std::string written =
        text("{},{},{},{},{}", contact_version, host, port, initial_credit, key ? key->to_text() : std::string(no_key));
    for (const Address& address : addresses) {
        const std::string field = "," + address.to_text();
        if (written.size() + field.size() <= max_length) written += field;
    }
    return written;
}

std::string sanitized_host_name(std::string_view name) {
    std::string plain(name.substr(0, std::min(name.find('\0'), ContactAddress::max_host_length)));
    const auto is_forbidden = [](char letter) {
        const char lower = static_cast<char>(letter | ('a' - 'A'));
        return !(lower >= 'a' && lower <= 'z') && !(letter >= '0' && letter <= '9') && letter != '.' && letter != '-';
    };
    std::replace_if(plain.begin(), plain.end(), is_forbidden, '_');
    return plain;
}

}  // namespace weir::transport::tcp

#pragma once

#include <map>
#include <string>

#include "introspection/call_site.hpp"
#include "p2p/request/receive_request.hpp"
#include "p2p/request/send_request.hpp"

// Under WEIR_CHECK a message carries a debug label: the hash of its type signature, and the call site of its send.
namespace weir::diagnosis {

/// A type signature (a sequence of basic types) in a few bits, which are never all zero.
class SignatureHash {
public:
    /// Matches every signature.
    SignatureHash() = default;
    /// The signature of the first `bytes` of an array of `type`.
    SignatureHash(const datatype::Datatype& type, Count bytes);

    /// Bytes and packed data match anything, and two types of one family and number format match each other.
    [[nodiscard]] bool matches(SignatureHash other) const;
    /// As in "4 MPI_INT" or "24 bytes of mixed types".
    [[nodiscard]] std::string describe(Count bytes) const;

private:
    friend class TypeCheck;

    static constexpr std::uint32_t untyped = 1;
    static constexpr std::uint32_t first_named = 2;
    static constexpr std::uint32_t first_mixed = first_named + datatype::named_count;

    /// Null unless all of the data is of one type.
    [[nodiscard]] const datatype::NamedType* named() const;

    std::uint32_t code_ = untyped;
};

constexpr introspection::CallSite call_site_in(std::uint64_t label) {
    return label & ((std::uint64_t{1} << introspection::call_site_bits) - 1);
}

/// Compares the type signature of each message with the signature of the receive that matches the message.
class TypeCheck {
public:
    static void add_label(p2p::SendRequest& send);
    [[nodiscard]] bool mismatches(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept;
    /// Throws the error of a receive for which `mismatches` was true.
    [[noreturn]] void throw_mismatch(const p2p::ReceiveRequest& receive);

private:
    [[nodiscard]] static SignatureHash hash_in(std::uint64_t label);

    /// The labels of mistyped messages, kept until the program completes their receives.
    std::map<const p2p::ReceiveRequest*, std::uint64_t> mismatched_labels_;
};

}  // namespace weir::diagnosis

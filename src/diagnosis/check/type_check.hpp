#pragma once

#include <string>

#include "datatype/datatype.hpp"
#include "introspection/call_site.hpp"

// Under WEIR_CHECK a message carries a label: the basic types of its data, and the place where it was sent.
namespace weir::diagnosis {

/// A sequence of basic types in a few bits, which are never all zero.
class SignatureHash {
public:
    /// It matches any other.
    SignatureHash() = default;
    /// That of the first `bytes` of any number of elements.
    SignatureHash(const datatype::Datatype& type, Count bytes);

    /// Bytes and packed data match anything, and two names of one kind of number match each other.
    [[nodiscard]] bool matches(SignatureHash other) const;
    /// As in "4 MPI_INT" or "24 bytes of mixed types".
    [[nodiscard]] std::string describe(Count bytes) const;

    [[nodiscard]] std::uint64_t label(introspection::CallSite call_site) const {
        return std::uint64_t{code_} << introspection::call_site_bits | call_site;
    }
    [[nodiscard]] static SignatureHash from_label(std::uint64_t label);

private:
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

}  // namespace weir::diagnosis

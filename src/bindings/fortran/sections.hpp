#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <utility>

#include "bindings/fortran/arguments.hpp"
#include "bindings/fortran/descriptors.hpp"

namespace weir::fortran {

/// What a function does with its buffers, by the places of its arguments. The generator writes one for each.
struct Plan {
    static constexpr int most_buffers = 3;

    /// For how long the function uses its buffers.
    enum Lifetime : char { address_only, call, request, indefinite };
    struct Buffer {
        int place;
        bool written;
        /// Whether the next two arguments are a count and a datatype that describe this buffer alone, and all of it.
        bool typed;
    };

    CallInfo function;
    bool wide;
    Lifetime lifetime;
    Subject subject;
    int subject_place;
    /// A request comes just before it.
    int ierror_place;
    int buffer_count;
    std::array<Buffer, most_buffers> buffers;
};

class Scratch;

/// Turns the descriptors among a call's arguments into addresses. A section that is not contiguous becomes a datatype
/// if one can describe it, and a copy otherwise.
class Sections {
public:
    Sections(const Plan& plan, Decoder* decode, void** arguments);
    Sections(const Sections&) = delete;
    Sections& operator=(const Sections&) = delete;
    /// Stores ierror.
    ~Sections();

    /// False if a section was refused, and the error raised.
    [[nodiscard]] bool ready() const { return code_ == MPI_SUCCESS; }

private:
    /// The arguments that stand in for a buffer's count and datatype.
    struct Description {
        MPI_Count wide_count = 1;
        MPI_Fint count = 1;
        MPI_Datatype type = MPI_DATATYPE_NULL;
    };

    SectionFault adapt(const Section& section, const Plan::Buffer& buffer, Description& description);

    const Plan& plan_;
    void** arguments_;
    void* ierror_;
    MPI_Fint code_ = MPI_SUCCESS;
    std::array<Description, Plan::most_buffers> descriptions_;
    std::unique_ptr<Scratch> scratch_;
};

/// Calls an entry that takes addresses, with arguments that hold descriptors. Every argument is a pointer.
template <class... Pointers>
[[gnu::noinline]] void with_sections(const Plan& plan, Decoder* decode, void (*entry)(Pointers...), Pointers... given) {
    std::array arguments{given...};
    Sections sections(plan, decode, arguments.data());
    if (sections.ready()) std::apply(entry, arguments);
}

}  // namespace weir::fortran

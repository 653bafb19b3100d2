#include "bindings/fortran/array_descriptors.hpp"

#include "bindings/fortran/argument_conversion.hpp"

#ifdef WEIR_FORTRAN_BINDING_H
#include WEIR_FORTRAN_BINDING_H
#endif

namespace weir::fortran {
namespace {

/// gfortran's array descriptor. One Dimension for each of the array's dimensions follows it in memory.
struct GnuDescriptor {
    struct Dimension {
        std::ptrdiff_t stride;
        std::ptrdiff_t lower_bound;
        std::ptrdiff_t upper_bound;
    };

    void* base;
    std::size_t offset;
    std::size_t element_bytes;
    int version;
    signed char rank;
    signed char type;
    short attribute;
    /// The unit of the strides, in bytes. It exceeds an element for a component of an array of structures.
    std::ptrdiff_t span;
};

void store_size(const ArraySection& section, void* size, void* ierror) {
    integer(size) = static_cast<MPI_Fint>(section.element);
    store(ierror, MPI_SUCCESS);
}

}  // namespace

ArraySection gfortran_section(const void* descriptor) {
    const auto* array = static_cast<const GnuDescriptor*>(descriptor);
    const auto* dimensions = reinterpret_cast<const GnuDescriptor::Dimension*>(array + 1);
    ArraySection section(array->base, array->element_bytes);
    for (int index = 0; index < array->rank; ++index) {
        const auto& [stride, lower_bound, upper_bound] = dimensions[index];
        section.add({upper_bound - lower_bound + 1, stride * std::max(array->span, section.element)});
    }
    return section;
}

extern "C" WEIR_EXPORT void mpi_sizeof_f08ts_(void* x, void* size, void* ierror) {
    store_size(gfortran_section(x), size, ierror);
}

#ifdef WEIR_FORTRAN_BINDING_H
ArraySection interoperable_section(const void* descriptor) {
    const auto* array = static_cast<const CFI_cdesc_t*>(descriptor);
    ArraySection section(array->base_addr, array->elem_len);
    for (int index = 0; index < array->rank; ++index) section.add({array->dim[index].extent, array->dim[index].sm});
    return section;
}

extern "C" WEIR_EXPORT void weir_mpi_sizeof_f08ts(void* x, void* size, void* ierror) {
    store_size(interoperable_section(x), size, ierror);
}
#endif

}  // namespace weir::fortran

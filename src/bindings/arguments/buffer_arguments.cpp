#include "bindings/arguments/buffer_arguments.hpp"

namespace weir::bindings {

void fail_uncommitted(const datatype::Datatype& type) {
    throw Error(ErrorClass::type, text("the datatype ({}) is not committed", type.description()),
                "call MPI_Type_commit on it first");
}

void check_special_address(const void* base, Count bytes, const datatype::Datatype& type, const char* name) {
    if (bytes == 0) return;
    if (base == MPI_IN_PLACE) fail(ErrorClass::buffer, "{} is MPI_IN_PLACE, which it may not be here", name);
    // A type of absolute addresses does not start at zero.
    if (type.true_lower_bound() == 0) {
        fail(ErrorClass::buffer, "{} is a null pointer, and must hold {} bytes", name, bytes);
    }
}

const datatype::Datatype& DatatypeArray::operator[](Count index) const {
    if (const auto* type = find_object<const datatype::Datatype>(handles_[index])) return *type;
    Objects<datatype::Datatype>::registry.fail_invalid(handles_[index], text("{}[{}]", name_, index).c_str());
}

}  // namespace weir::bindings

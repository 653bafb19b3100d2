#include "bindings/calls/coll/reduce_local.hpp"

#include "base/core/error.hpp"

namespace weir::calls {

void reduce_local(const datatype::Buffer& in, const datatype::Buffer& inout, const datatype::Operation& operation) {
    if (in.base == inout.base && in.bytes() > 0) {
        fail(ErrorClass::buffer, "inbuf and inoutbuf are the same memory, and must not overlap");
    }
    operation.check(*in.type);
    // The user's function, or another thread, may free either while it runs.
    const Ref<const datatype::Operation> held_operation = &operation;
    const datatype::TypeRef held_type = in.type;
    held_operation->apply(in.base, inout.base, in.count, *held_type);
}

}  // namespace weir::calls

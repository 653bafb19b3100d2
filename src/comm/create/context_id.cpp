#include "comm/create/context_id.hpp"

#include "base/core/error.hpp"

namespace weir::comm {

p2p::Context ContextAllocator::next() {
    if ((number_ + step_) >> number_bits != 0) {
        fail(ErrorClass::other, "this rank has led the making of {} communicators, and has no context left",
             number_ / step_);
    }
    number_ += step_;
    return (base_ + number_) << context_kind_bits;
}

}  // namespace weir::comm

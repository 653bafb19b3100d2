#include "comm/context.hpp"

#include "base/error.hpp"

namespace weir::comm {

ContextMint::ContextMint(ProcessId self, int job_size) : job_(self.job), step_(job_size), number_(self.rank) {
    if (job_ >> job_bits != 0) fail(ErrorClass::intern, "the job's number, {}, has over {} bits", job_, job_bits);
}

p2p::Context ContextMint::next() {
    if ((number_ + step_) >> number_bits != 0) {
        fail(ErrorClass::other, "this rank has led the making of {} communicators, and has no context left",
             number_ / step_);
    }
    number_ += step_;
    return context(number_);
}

}  // namespace weir::comm

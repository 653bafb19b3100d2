#include "bindings/mpich/fortran_support.hpp"

#include "bindings/entry.hpp"

namespace weir::bindings {
namespace {

/// A request that works on copies of array sections.
class Staged final : public p2p::Request, private p2p::Listener {
public:
    /// Takes the place of the request in `slot`, which may be under way.
    static void replace(RequestSlot slot, fortran::Copies* copies) {
        auto made = std::make_unique<Staged>();
        Staged& staged = *made;
        staged.inner_ = slot.exchange(std::move(made));
        staged.copies_.reset(copies);
        staged.owner = staged.inner_->owner;
        staged.persistent = staged.inner_->persistent;
        staged.active = staged.inner_->active;
        staged.inner_->listener = &staged;
        if (!staged.inner_->done()) staged.mark_started();
    }

    void start() override {
        copies_->fill();
        mark_started();
        try {
            inner_->start();
        } catch (...) {
            mark_done();
            throw;
        }
        inner_->active = true;
        if (inner_->done() && !done()) on_done(*inner_);
    }
    void cancel() override { inner_->cancel(); }
    void collect(p2p::Receipt& receipt) override {
        inner_->active = active;
        inner_->collect(receipt);
    }
    [[nodiscard]] std::string describe() const override { return inner_->describe(); }
    [[nodiscard]] p2p::SendRequest* as_send() override { return inner_->as_send(); }
    [[nodiscard]] p2p::ReceiveRequest* as_receive() override { return inner_->as_receive(); }

private:
    void on_done(p2p::Request& /*request*/) noexcept override {
        copies_->drain();
        mark_done();
    }

    /// It outlives the request that uses it.
    std::unique_ptr<fortran::Copies> copies_;
    std::unique_ptr<p2p::Request> inner_;
};

[[noreturn]] void refuse_section(fortran::SectionFault fault) {
    if (fault == fortran::SectionFault::no_memory) throw std::bad_alloc();
    if (fault == fortran::SectionFault::too_short) {
        fail(ErrorClass::count, "the count and the datatype describe more than the array section holds");
    }
    throw Error(ErrorClass::buffer, "the array section is not contiguous, and this call must keep using it in place",
                "pass a contiguous array; to move data, a datatype of the array's own element will do too");
}

Blame blame_of(fortran::Subject subject, int handle) {
    switch (subject) {
        case fortran::Subject::comm: return {HandleKind::comm, handle};
        case fortran::Subject::win: return {HandleKind::win, handle};
        case fortran::Subject::file: return {HandleKind::file, handle};
        case fortran::Subject::session: return {HandleKind::session, handle};
        default: return {};
    }
}

}  // namespace

extern "C" {

WEIR_EXPORT const void* weir_fortran_announce(const void* argument) {
    return std::exchange(announced_by_fortran, argument);
}

WEIR_EXPORT int weir_fortran_attach(int* request, fortran::Copies* copies) {
    static constexpr CallInfo function{"a nonblocking call on an array section", CallInfo::internal};
    Verdict verdict;
    try {
        const Call scope(function);
        const RequestSlot slot(*request);
        if (const p2p::Request* inner = slot.get(); inner != nullptr && (inner->persistent || !inner->done())) {
            Staged::replace(slot, copies);
        } else {
            copies->drain();
            delete copies;
        }
        return MPI_SUCCESS;
    } catch (...) {
        verdict = judge(function, {}, {});
    }
    return deliver(verdict);
}

WEIR_EXPORT int weir_fortran_refuse(const CallInfo& function, fortran::Subject subject, int handle,
                                    fortran::SectionFault fault) {
    Verdict verdict;
    try {
        refuse_section(fault);
    } catch (...) {
        verdict = judge(function, blame_of(subject, handle), {});
    }
    return deliver(verdict);
}
}

}  // namespace weir::bindings

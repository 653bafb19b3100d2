#pragma once

#include <exception>

#include "base/core/count.hpp"

namespace weir::io {

/// How far an operation got, and what stopped it. A rank keeps its failure here while others still depend on it.
struct Outcome {
    Count bytes = 0;
    std::exception_ptr failure;

    /// Runs a step, unless an earlier one has failed.
    template <class Step>
    void attempt(const Step& step) {
        if (failure) return;
        try {
            step();
        } catch (const std::exception&) {
            failure = std::current_exception();
        }
    }

    void check() const {
        if (failure) std::rethrow_exception(failure);
    }
};

}  // namespace weir::io

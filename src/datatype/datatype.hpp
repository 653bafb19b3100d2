#pragma once

#include "base/count.hpp"
#include "base/ref.hpp"

namespace weir::datatype {

/// Where the bytes of one element lie in memory.
class Datatype : public Counted {
public:
    /// Bytes of data in one element.
    [[nodiscard]] Count size() const { return size_; }
    [[nodiscard]] Count lower_bound() const { return lower_bound_; }
    [[nodiscard]] Count extent() const { return extent_; }
    [[nodiscard]] Count true_lower_bound() const { return true_lower_bound_; }
    [[nodiscard]] Count true_extent() const { return true_extent_; }

    /// Whether any number of elements is one ascending run of bytes, which starts at the true lower bound.
    [[nodiscard]] bool dense() const { return dense_; }

private:
    Count size_ = 0;
    Count lower_bound_ = 0;
    Count extent_ = 0;
    Count true_lower_bound_ = 0;
    Count true_extent_ = 0;
    bool dense_ = false;
};

/// MPI_BYTE.
const Datatype& byte_type();

}  // namespace weir::datatype

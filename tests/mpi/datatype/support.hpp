#pragma once

#include "support/world.hpp"

namespace test {

/// A derived datatype that is freed at the end of its scope.
class Type {
public:
    Type() = default;
    Type(const Type&) = delete;
    Type& operator=(const Type&) = delete;
    ~Type() {
        if (handle_ != MPI_DATATYPE_NULL) MPI_Type_free(&handle_);
    }

    /// Where a constructor puts the type.
    MPI_Datatype* out() { return &handle_; }
    operator MPI_Datatype() const { return handle_; }

    MPI_Datatype committed() {
        MPI_Type_commit(&handle_);
        return handle_;
    }

private:
    MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

}  // namespace test

#pragma once

#include "bindings/arguments.hpp"

// The user's own data representations. Their functions run under a Call::Pause, and fail as MPI_ERR_CONVERSION.

namespace weir::calls {

/// A function of a representation's. Fortran's gets a copy of the extra state, which may outlive the variable.
template <class Function>
class DatarepCallback : public Callback<Function> {
public:
    DatarepCallback(Function* function, void* extra_state, Language language)
        : Callback<Function>(function, reinterpret_cast<void*>(attribute_from(extra_state, language).for_fortran()),
                             language) {}

    [[nodiscard]] bool null() const { return this->function_ == nullptr; }
};

template <class Length>
class ConversionFunction : public DatarepCallback<int(void*, MPI_Datatype, Length, void*, MPI_Offset, void*)> {
public:
    ConversionFunction(int (*function)(void*, MPI_Datatype, Length, void*, MPI_Offset, void*), void* extra_state,
                       Language language)
        : ConversionFunction::DatarepCallback(function, extra_state, language) {}

    /// Converts `count` basic elements of `memory`, from the one at `position` on.
    void operator()(const datatype::Buffer& memory, Length count, void* stored, MPI_Offset position) const;
};

class ExtentFunction : public DatarepCallback<MPI_Datarep_extent_function> {
public:
    using DatarepCallback::DatarepCallback;

    Count operator()(const datatype::Datatype& basic) const;
};

/// It exists for `int` and for `MPI_Count`.
template <class Length>
void register_datarep(std::string_view name, const ConversionFunction<Length>& read,
                      const ConversionFunction<Length>& write, const ExtentFunction& extent);

}  // namespace weir::calls

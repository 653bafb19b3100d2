#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/call.hpp"
#include "bindings/handles/object_handles.hpp"
#include "p2p/request/request.hpp"

namespace weir::bindings {

using comm::AttributeValue;

/// Who made a call. Attributes are as wide as an address in Fortran, but only an INTEGER in MPI-1's functions.
enum class Language : std::uint8_t { c, fortran, old_fortran };

/// Fortran calls the C functions, so that profilers see it. Where an argument means something else there, it first
/// announces the address of the attribute or the extra state that it is about to pass.
inline thread_local const void* fortran_argument = nullptr;

inline Language language_of(const void* argument, Language fortran) {
    return argument != nullptr && argument == fortran_argument ? fortran : Language::c;
}

std::unique_ptr<datatype::UserFunction> user_function(MPI_User_function* function, const char* name);
std::unique_ptr<datatype::UserFunction> user_function(MPI_User_function_c* function, const char* name);

/// An error handler that calls the user, in either language: both pass the two arguments by reference.
class UserErrorHandler : public comm::ErrorHandler {
public:
    using Function = void(void* handle, int* code, ...);

    UserErrorHandler(HandleKind object_kind, Function* function)
        : ErrorHandler(Action::callback), object_kind(object_kind), function(function) {}

    /// The one kind of object that it may be set on.
    const HandleKind object_kind;
    Function* const function;
};

template <class Variable>
Ref<comm::ErrorHandler> user_handler(HandleKind object_kind, void (*function)(Variable*, int*, ...)) {
    return make_ref<UserErrorHandler>(object_kind, reinterpret_cast<UserErrorHandler::Function*>(function));
}

/// A function of the user's with its extra state. Fortran's has another signature than the one it is passed as.
template <class Function>
class Callback {
public:
    Callback(Function* function, void* extra_state, Language language)
        : function_(function), extra_state_(extra_state), language_(language) {}

protected:
    /// Gives the code that the function returned, or that Fortran's stored in its last argument.
    template <class... Arguments>
    int call_c(Arguments... arguments) const {
        const Call::Pause pause;
        return function_(arguments...);
    }
    template <class... Arguments>
    int call_fortran(Arguments*... arguments) const {
        const auto subroutine =
            reinterpret_cast<void (*)(Arguments * ..., MPI_Fint*)>(reinterpret_cast<void (*)()>(function_));
        MPI_Fint code = MPI_SUCCESS;
        const Call::Pause pause;
        subroutine(arguments..., &code);
        return code;
    }

    Function* function_;
    void* extra_state_;
    Language language_;
};

// A generalized request's Fortran callbacks get the very variable that was passed as the extra state.
class QueryFunction : public Callback<MPI_Grequest_query_function> {
public:
    using Callback::Callback;
    /// Fills the receipt before it throws.
    void operator()(p2p::Status& result) const;
};

class FreeFunction : public Callback<MPI_Grequest_free_function> {
public:
    using Callback::Callback;
    void operator()() const;
};

class CancelFunction : public Callback<MPI_Grequest_cancel_function> {
public:
    using Callback::Callback;
    void operator()(bool complete) const;
};

// A keyval's Fortran callbacks get a copy of the extra state, since a keyval may outlive the variable.
// A null function is the predefined one that does nothing.
class CopyFunction : public Callback<MPI_Copy_function> {
public:
    CopyFunction(MPI_Copy_function* function, void* extra_state, Language language);
    std::optional<AttributeValue> operator()(comm::ObjectHandle object, int keyval, const AttributeValue& value) const;
};

class DeleteFunction : public Callback<MPI_Delete_function> {
public:
    DeleteFunction(MPI_Delete_function* function, void* extra_state, Language language);
    void operator()(comm::ObjectHandle object, int keyval, const AttributeValue& value) const;
};

/// C passes the value itself, and Fortran its address.
AttributeValue attribute_from(void* argument, Language language);

/// The user's variable for an attribute's value.
class AttributeSlot {
public:
    AttributeSlot(void* variable, Language language, const char* name);

    /// C may get an address inside `value`, so that must be the stored one.
    void set(const AttributeValue& value) const;

private:
    void* variable_;
    Language language_;
};

}  // namespace weir::bindings

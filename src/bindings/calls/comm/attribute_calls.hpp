#pragma once

// Keyvals and attributes (MPI's caching) of communicators, datatypes and windows.

#include "bindings/arguments.hpp"

namespace weir::calls {

using ObjectKind = comm::Keyval::ObjectKind;

int create_keyval(ObjectKind kind, const CopyFunction& copy, const DeleteFunction& erase);
void free_keyval(ObjectKind kind, int& number);

/// An object's attributes and handle. It converts implicitly from each kind of object that has attributes.
struct AttributeOwner {
    AttributeOwner(comm::Communicator& communicator);
    AttributeOwner(const datatype::Datatype& type);
    AttributeOwner(rma::Window& window);

    ObjectKind kind;
    comm::ObjectHandle handle;
    comm::Attributes& attributes;
};

void set_attribute(const AttributeOwner& owner, int keyval, const AttributeValue& value);
bool get_attribute(const AttributeOwner& owner, int keyval, AttributeSlot slot);
/// Sets the predefined attributes of a new window. `flavor` and `model` are the ABI's constants.
void set_window_attributes(rma::Window& window, void* base, Count size, Count displacement_unit, int flavor, int model);
void delete_attribute(const AttributeOwner& owner, int keyval);
/// Deletes all attributes, when the object's last handle is freed.
void delete_attributes(const AttributeOwner& owner);

/// Copies attributes to a duplicate that has no handle yet. If a callback fails, the copies made so far are deleted.
void copy_attributes(comm::Communicator& original, comm::Communicator& duplicate);
void copy_attributes(const datatype::Datatype& original, const datatype::Datatype& duplicate);

/// For MPI_Finalize. Libraries clean up in the callbacks, which may use all of MPI.
void delete_attributes_of_predefined_objects();

}  // namespace weir::calls

#pragma once

#include <memory>

#include "bindings/handles/object_handles.hpp"
#include "comm/attributes/attributes.hpp"

namespace weir::calls {

/// What the bindings keep with a datatype: its attributes and its reserved handle. Made on first use.
class TypeExtension final : public datatype::Extension {
public:
    static TypeExtension& of(const datatype::Datatype& type) {
        if (!type.extension()) type.extension() = std::make_unique<TypeExtension>();
        return static_cast<TypeExtension&>(*type.extension());
    }

    ~TypeExtension() override {
        if (reserved_for_ != nullptr) bindings::Objects<datatype::Datatype>::registry.erase_record(reserved_for_);
    }

    [[nodiscard]] comm::Attributes& attributes() { return attributes_; }

    /// Keeps the type's handle from reuse while the type lives. A reduction in flight must pass the user's function the
    /// handle that the user gave, even after MPI_Type_free.
    static void reserve_handle(const datatype::Datatype& type) {
        TypeExtension& extension = of(type);
        bindings::Objects<datatype::Datatype>::registry.reserve(type);
        extension.reserved_for_ = &type;
    }

private:
    comm::Attributes attributes_;
    const RefCounted* reserved_for_ = nullptr;
};

}  // namespace weir::calls

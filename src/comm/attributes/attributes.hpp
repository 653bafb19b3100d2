#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/memory/ref.hpp"

namespace weir::comm {

/// An attribute's value, with the form in which it was set, which decides what the other language reads.
class AttributeValue {
public:
    /// A pointer from C, an INTEGER from MPI_ATTR_PUT, or an INTEGER(KIND=MPI_ADDRESS_KIND).
    enum class Form : std::uint8_t { pointer, integer, address };

    AttributeValue(Form form, std::intptr_t value) : wide_(value), narrow_(static_cast<int>(value)), form_(form) {}

    /// The pointer that C set, or a pointer to the integer that Fortran set, valid while this object lives.
    [[nodiscard]] void* for_c() const;
    [[nodiscard]] std::intptr_t for_fortran() const { return wide_; }

private:
    std::intptr_t wide_;
    int narrow_;
    Form form_;
};

/// The edge's handle of the object that holds an attribute, which the callbacks are given.
using ObjectHandle = std::intptr_t;

/// A key to attributes. Its number stays valid until it is freed and its last attribute is gone.
class Keyval : public RefCounted {
public:
    enum class ObjectKind : std::uint8_t { communicator, datatype, window };

    ~Keyval() override;

    /// Gives the keyval a number, which is none of either ABI's predefined keys, and keeps it until `free`.
    static int register_key(const Ref<Keyval>& keyval);
    /// Throws unless the number is that of a keyval for this subject.
    [[nodiscard]] static Keyval& find(int number, ObjectKind kind);
    /// Does nothing the second time.
    void free();

    [[nodiscard]] int number() const { return number_; }

    /// The user's callbacks. They throw when the user's function fails.
    [[nodiscard]] virtual std::optional<AttributeValue> copy(ObjectHandle from, const AttributeValue& value) const = 0;
    virtual void erase(ObjectHandle from, const AttributeValue& value) const = 0;

protected:
    explicit Keyval(ObjectKind kind) : kind_(kind) {}

private:
    ObjectKind kind_;
    bool registered_ = false;
    int number_ = 0;
};

/// The attributes of one object. The callbacks may read, set and delete attributes of that same object.
/// An attribute whose delete callback fails stays as it was. The destructor calls no callback.
class Attributes {
public:
    [[nodiscard]] bool empty() const { return entries_.empty(); }
    /// Null when the attribute is not set.
    [[nodiscard]] const AttributeValue* find(const Keyval& keyval) const;
    void set(ObjectHandle object, const Keyval& keyval, AttributeValue value);
    /// Does nothing when the attribute is not set.
    void erase(ObjectHandle object, const Keyval& keyval);
    /// Deletes the newest first.
    void clear(ObjectHandle object);
    /// Copies the oldest first. If a callback fails, the copies made so far stay in `copies`.
    void copy_to(ObjectHandle object, Attributes& copies) const;

private:
    struct Entry {
        Ref<const Keyval> keyval;
        AttributeValue value;
        std::uint64_t serial;
        bool being_deleted = false;
    };

    void insert(const Keyval& keyval, AttributeValue value);
    [[nodiscard]] std::vector<Ref<const Keyval>> oldest_first() const;

    /// By the keyval's number. C holds pointers into the values, so they must not move.
    std::map<int, Entry> entries_;
};

}  // namespace weir::comm

#pragma once

#include <cstdint>
#include <utility>

namespace weir {

/// An object that lives as long as a Ref points to it. The global lock guards the reference count.
class RefCounted {
public:
    RefCounted() = default;
    RefCounted(const RefCounted&) = delete;
    RefCounted& operator=(const RefCounted&) = delete;
    virtual ~RefCounted() = default;

    void retain() const { ++references_; }
    void release() const {
        if (--references_ == 0) delete this;
    }

protected:
    /// Marks an object in static storage, which holds a reference to itself and so is never deleted.
    struct Immortal {};
    constexpr explicit RefCounted(Immortal) : references_(1) {}

private:
    mutable std::int64_t references_ = 0;
};

template <class T>
class Ref {
public:
    Ref() = default;
    Ref(T* object) : object_(object) {
        if (object_ != nullptr) object_->retain();
    }
    Ref(const Ref& other) : Ref(other.object_) {}
    Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
    template <class Derived>
    Ref(const Ref<Derived>& other) : Ref(other.get()) {}
    Ref& operator=(Ref other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Ref() {
        if (object_ != nullptr) object_->release();
    }

    [[nodiscard]] T* get() const { return object_; }
    T* operator->() const { return object_; }
    T& operator*() const { return *object_; }
    explicit operator bool() const { return object_ != nullptr; }
    bool operator==(const Ref&) const = default;

private:
    T* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
    return Ref<T>(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace weir

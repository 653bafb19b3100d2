#pragma once

#include "base/core/count.hpp"

namespace weir {

template <class T>
struct ListLinks {
    T* previous = nullptr;
    T* next = nullptr;
};

/// A doubly linked list that runs through its own entries, so it never allocates. It does not own the entries.
template <class T, ListLinks<T> T::*links>
class IntrusiveList {
public:
    [[nodiscard]] bool empty() const { return front_ == nullptr; }
    [[nodiscard]] Count size() const { return size_; }
    [[nodiscard]] T* front() const { return front_; }
    [[nodiscard]] T* back() const { return back_; }
    [[nodiscard]] static T* after(const T& entry) { return (entry.*links).next; }
    [[nodiscard]] static T* before(const T& entry) { return (entry.*links).previous; }

    /// Valid only if no other list uses the same links.
    [[nodiscard]] bool contains(const T& entry) const { return (entry.*links).previous != nullptr || front_ == &entry; }

    void push_back(T& entry) {
        entry.*links = {back_, nullptr};
        (back_ != nullptr ? (back_->*links).next : front_) = &entry;
        back_ = &entry;
        ++size_;
    }

    void remove(T& entry) {
        const auto [previous, next] = entry.*links;
        (previous != nullptr ? (previous->*links).next : front_) = next;
        (next != nullptr ? (next->*links).previous : back_) = previous;
        entry.*links = {};
        --size_;
    }

    /// Null when the list is empty.
    T* pop_front() {
        T* entry = front_;
        if (entry != nullptr) remove(*entry);
        return entry;
    }

private:
    T* front_ = nullptr;
    T* back_ = nullptr;
    Count size_ = 0;
};

}  // namespace weir

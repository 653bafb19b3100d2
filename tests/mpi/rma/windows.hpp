#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "support/messages.hpp"

namespace test {

/// The ways to create a window. `created` uses op messages; `created_from_heap` uses MPI_Alloc_mem, and so is mapped.
enum class WindowFlavor { created, created_from_heap, allocated, dynamic };

/// A window over MPI_COMM_WORLD with `count` zeroes on each rank.
template <class T>
class Window {
public:
    Window(WindowFlavor flavor, int count) : flavor_(flavor), starts_(size_of()) {
        const MPI_Aint bytes = count * sizeof(T);
        T* base = nullptr;
        if (flavor == WindowFlavor::allocated) {
            MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, world, &base, &win_);
        } else if (flavor == WindowFlavor::created_from_heap) {
            MPI_Alloc_mem(bytes, MPI_INFO_NULL, &base);
        } else {
            own_.resize(count);
            base = own_.data();
        }
        memory = {base, static_cast<std::size_t>(count)};
        std::fill(memory.begin(), memory.end(), T{});
        if (flavor == WindowFlavor::dynamic) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win_);
            MPI_Win_attach(win_, base, bytes);
            MPI_Get_address(base, &starts_[rank_in()]);
        } else if (flavor != WindowFlavor::allocated) {
            MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, world, &win_);
        }
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, starts_.data(), 1, MPI_AINT, world);
    }
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window() {
        EXPECT_EQ(MPI_Win_free(&win_), MPI_SUCCESS);
        if (flavor_ == WindowFlavor::created_from_heap) MPI_Free_mem(memory.data());
    }

    operator MPI_Win() const { return win_; }
    /// The displacement of an element of a rank.
    [[nodiscard]] MPI_Aint at(int rank, int index = 0) const { return starts_[rank] + index * MPI_Aint{sizeof(T)}; }
    [[nodiscard]] std::vector<T> contents() const { return {memory.begin(), memory.end()}; }

    std::span<T> memory;

private:
    WindowFlavor flavor_;
    std::vector<T> own_;
    std::vector<MPI_Aint> starts_;
    MPI_Win win_ = MPI_WIN_NULL;
};

inline void for_each_flavor(const std::function<void(WindowFlavor)>& body) {
    for (const WindowFlavor flavor :
         {WindowFlavor::created, WindowFlavor::created_from_heap, WindowFlavor::allocated, WindowFlavor::dynamic}) {
        SCOPED_TRACE(static_cast<int>(flavor));
        body(flavor);
    }
}

/// Runs `access` in an epoch of MPI_Win_lock_all, and returns once every rank's operations are in every rank's memory.
inline void in_lock_all_epoch(MPI_Win win, const std::function<void()>& access) {
    MPI_Barrier(world);
    MPI_Win_lock_all(0, win);
    access();
    MPI_Win_unlock_all(win);
    MPI_Barrier(world);
}

inline std::vector<int> counting(int count, int first) {
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

class Group {
public:
    explicit Group(const std::vector<int>& ranks) {
        MPI_Group all;
        MPI_Comm_group(world, &all);
        MPI_Group_incl(all, static_cast<int>(ranks.size()), ranks.data(), &group_);
        MPI_Group_free(&all);
    }
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group() { MPI_Group_free(&group_); }

    operator MPI_Group() const { return group_; }

private:
    MPI_Group group_ = MPI_GROUP_NULL;
};

}  // namespace test

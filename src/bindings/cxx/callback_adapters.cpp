// Adapts the callbacks of the C++ bindings to the C callbacks that libmpi takes.

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "bindings/cxx/comm_classes.hpp"
#include "bindings/cxx/file_class.hpp"

namespace MPI {
namespace {

/// Calls `use` with an object for the handle. A communicator's class depends on its kind and its topology.
template <class Class, class Handle, class Use>
auto with_object(Handle handle, const Use& use) {
    const auto call = [&](auto object) { return use(object); };
    if constexpr (std::is_same_v<Class, Comm>) {
        if (result_of(PMPI_Comm_test_inter, handle) != 0) return call(Intercomm(handle));
        const int topology = result_of(PMPI_Topo_test, handle);
        if (topology == MPI_CART) return call(Cartcomm(handle));
        return topology == MPI_GRAPH ? call(Graphcomm(handle)) : call(Intracomm(handle));
    } else {
        return call(Class(handle));
    }
}

constexpr int capacity = 128;

void fail_too_many_functions() {
    const int code = result_of(PMPI_Add_error_code, MPI_ERR_NO_MEM);
    PMPI_Add_error_string(code,
                          "the C++ bindings take 128 different functions of each kind; create this one through C");
    check(code);
    PMPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
}

/// C gives operations and error handlers no extra state, so each function of the user's needs a C function of its own.
/// `Adapter::trampoline<slot>` is that function.
template <class Adapter>
class Trampolines {
public:
    using Function = typename Adapter::Function;

    static inline std::array<std::atomic<Function*>, capacity> functions{};

    /// Returns null for a null function, which the C call then rejects.
    static auto trampoline_for(Function* function) {
        return trampoline_for(function, std::make_integer_sequence<int, capacity>());
    }

private:
    template <int... slots>
    static auto trampoline_for(Function* function, std::integer_sequence<int, slots...> /*all*/) {
        static constexpr std::array trampolines{&Adapter::template trampoline<slots>...};
        for (int slot = 0; slot < capacity && function != nullptr; ++slot) {
            Function* held = nullptr;
            if (functions[slot].compare_exchange_strong(held, function) || held == function) return trampolines[slot];
        }
        if (function != nullptr) fail_too_many_functions();
        return typename decltype(trampolines)::value_type{};
    }
};

struct ReductionAdapter {
    using Function = void(const void*, void*, int, Type);
    template <int slot>
    static void trampoline(void* in, void* inout, int* n, MPI_Datatype* type) {
        call(slot, in, inout, *n, *type);
    }
    [[gnu::noinline]] static void call(int slot, void* in, void* inout, int n, MPI_Datatype type) {
        Trampolines<ReductionAdapter>::functions[slot].load()(in, inout, n, Datatype(type));
    }
};

template <class Class, class Handle>
struct ErrhandlerAdapter {
    using Function = void(Class&, int*, ...);
    template <int slot>
    static void trampoline(Handle* handle, int* code, ...) {
        call(slot, *handle, code);
    }
    [[gnu::noinline]] static void call(int slot, Handle handle, int* code) {
        with_object<Class>(
            handle, [&](Class& object) { Trampolines<ErrhandlerAdapter>::functions[slot].load()(object, code); });
    }
};

/// Returns a permanent copy of an extra state. C does not say when a keyval is gone, so equal states share one copy.
template <class State>
void* intern_state(const State& state) {
    static std::mutex lock;
    static auto& states = *new std::set<State>;
    const std::lock_guard guard(lock);
    return const_cast<State*>(&*states.insert(state).first);
}

template <class Class, class Copy, class Erase, class Create>
int create_keyval(Create create, Copy* copy, Erase* erase, void* state) {
    using State = std::tuple<Copy*, Erase*, void*>;
    const auto c_copy = [](int handle, int key, void* extra, void* in, void* out, int* flag) {
        const State& user = *static_cast<const State*>(extra);
        bool keep = false;
        const int code = with_object<Class>(
            handle, [&](Class& object) { return std::get<0>(user)(object, key, std::get<2>(user), in, out, keep); });
        *flag = keep;
        return code;
    };
    const auto c_erase = [](int handle, int key, void* value, void* extra) {
        const State& user = *static_cast<const State*>(extra);
        return with_object<Class>(
            handle, [&](Class& object) { return std::get<1>(user)(object, key, value, std::get<2>(user)); });
    };
    int key = MPI_KEYVAL_INVALID;
    check(create(copy != nullptr ? +c_copy : nullptr, erase != nullptr ? +c_erase : nullptr, &key,
                 intern_state(State(copy, erase, state))));
    return key;
}

struct RequestCallbacks {
    int (*query)(void*, Status&);
    int (*free)(void*);
    int (*cancel)(void*, bool);
    void* state;

    static int c_query(void* extra, MPI_Status* c_status) {
        const auto* user = static_cast<RequestCallbacks*>(extra);
        Status status;
        status.raw = *c_status;
        const int code = user->query(user->state, status);
        *c_status = status.raw;
        return code;
    }
    static int c_free(void* extra) {
        const std::unique_ptr<RequestCallbacks> user(static_cast<RequestCallbacks*>(extra));
        return user->free(user->state);
    }
    static int c_cancel(void* extra, int complete) {
        const auto* user = static_cast<RequestCallbacks*>(extra);
        return user->cancel(user->state, complete != 0);
    }
};

template <class Offset>
using Conversion = int(void*, Datatype&, int, void*, Offset, void*);
using Extent = int(Type, MPI_Aint&, void*);

template <class Offset>
struct DatarepAdapter {
    using State = std::tuple<Conversion<Offset>*, Conversion<Offset>*, Extent*, void*>;

    template <int direction>
    static int convert(void* data, MPI_Datatype handle, int n, void* file_data, MPI_Offset position, void* extra) {
        const State& user = *static_cast<const State*>(extra);
        Datatype type(handle);
        return std::get<direction>(user)(data, type, n, file_data, position, std::get<3>(user));
    }
    static int get_extent(MPI_Datatype handle, MPI_Aint* extent, void* extra) {
        const State& user = *static_cast<const State*>(extra);
        return std::get<2>(user)(Datatype(handle), *extent, std::get<3>(user));
    }
    static void add(const char* name, Conversion<Offset>* read, Conversion<Offset>* write, Extent* extent,
                    void* state) {
        check(MPI_Register_datarep(name, read != nullptr ? &convert<0> : nullptr,
                                   write != nullptr ? &convert<1> : nullptr, extent != nullptr ? &get_extent : nullptr,
                                   intern_state(State(read, write, extent, state))));
    }
};

}  // namespace

void Op::Init(void (*function)(const void*, void*, int, Type), bool commutes) {
    check(MPI_Op_create(Trampolines<ReductionAdapter>::trampoline_for(function), commutes, &handle_));
}

Errhandler Comm::Create_errhandler(void (*function)(Comm&, int*, ...)) {
    return result_of(MPI_Comm_create_errhandler,
                     Trampolines<ErrhandlerAdapter<Comm, MPI_Comm>>::trampoline_for(function));
}
Errhandler File::Create_errhandler(void (*function)(File&, int*, ...)) {
    return result_of(MPI_File_create_errhandler,
                     Trampolines<ErrhandlerAdapter<File, MPI_File>>::trampoline_for(function));
}
Errhandler Win::Create_errhandler(void (*function)(Win&, int*, ...)) {
    return result_of(MPI_Win_create_errhandler, Trampolines<ErrhandlerAdapter<Win, MPI_Win>>::trampoline_for(function));
}

int Comm::Create_keyval(int (*copy)(const Comm&, int, void*, void*, void*, bool&),
                        int (*erase)(Comm&, int, void*, void*), void* state) {
    return create_keyval<Comm>(MPI_Comm_create_keyval, copy, erase, state);
}
int Datatype::Create_keyval(int (*copy)(Type, int, void*, void*, void*, bool&),
                            int (*erase)(Datatype&, int, void*, void*), void* state) {
    return create_keyval<Datatype>(MPI_Type_create_keyval, copy, erase, state);
}
int Win::Create_keyval(int (*copy)(const Win&, int, void*, void*, void*, bool&), int (*erase)(Win&, int, void*, void*),
                       void* state) {
    return create_keyval<Win>(MPI_Win_create_keyval, copy, erase, state);
}

Grequest Grequest::Start(int (*query)(void*, Status&), int (*free)(void*), int (*cancel)(void*, bool), void* state) {
    return result_of(MPI_Grequest_start, &RequestCallbacks::c_query, &RequestCallbacks::c_free,
                     &RequestCallbacks::c_cancel, new RequestCallbacks{query, free, cancel, state});
}

// MPI_Offset is a long in some builds of MPICH, and a long long in others.
WEIR_EXPORT void Register_datarep(const char* name, Conversion<long>* read, Conversion<long>* write, Extent* extent,
                                  void* state) {
    DatarepAdapter<long>::add(name, read, write, extent, state);
}
WEIR_EXPORT void Register_datarep(const char* name, Conversion<long long>* read, Conversion<long long>* write,
                                  Extent* extent, void* state) {
    DatarepAdapter<long long>::add(name, read, write, extent, state);
}

}  // namespace MPI

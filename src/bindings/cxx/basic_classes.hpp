#pragma once

// The classes of MPI-2's C++ bindings, as MPICH's ABI lays them out. A program has most of each class inline, so only
// the virtual functions, whose order must not change, and the members that programs link to are here.

#include <array>

#include "bindings/export.hpp"
#include "mpi.h"

namespace MPI {

/// Throw an Exception if the object's handler is ERRORS_THROW_EXCEPTIONS. libmpi has already run any other handler.
void raise_on_comm(MPI_Comm comm, int code);
void raise_on_file(MPI_File file, int code);
void raise_on_win(MPI_Win win, int code);
inline void raise_on_world(int /*handle*/, int code) { raise_on_comm(MPI_COMM_WORLD, code); }

inline void check(int code) {
    if (code != MPI_SUCCESS) raise_on_comm(MPI_COMM_WORLD, code);
}

/// Calls a C function, and returns what it stores through its last argument.
template <class Value = int, class Function, class... Arguments>
Value result_of(Function function, const Arguments&... arguments) {
    Value value{};
    check(function(arguments..., &value));
    return value;
}

template <class Handle, void (*raise)(Handle, int) = raise_on_world>
class WEIR_EXPORT Object {
public:
    constexpr Object(Handle handle) : handle_(handle) {}
    virtual ~Object() = default;

    operator Handle() const { return handle_; }
    [[nodiscard]] Handle* address() { return &handle_; }

protected:
    void check(int code) const {
        if (code != MPI_SUCCESS) raise(handle_, code);
    }
    /// Like `result_of`, but errors go to this object's handler. Every handle but a file's is an int.
    template <class Value = int, class Function, class... Arguments>
    Value get(Function function, const Arguments&... arguments) const {
        Value value{};
        check(function(arguments..., &value));
        return value;
    }

    Handle handle_;
};

class WEIR_EXPORT Exception {
public:
    explicit Exception(int code) : code_(code) {}
    virtual ~Exception() = default;

private:
    // Only the program's inline functions use these members.
    [[maybe_unused]] int code_;
    [[maybe_unused]] std::array<char, MPI_MAX_ERROR_STRING> text_{};
};

class WEIR_EXPORT Errhandler : public Object<MPI_Errhandler> {
public:
    using Object::Object;
    virtual void Free() { check(MPI_Errhandler_free(&handle_)); }
};

class WEIR_EXPORT Info : public Object<MPI_Info> {
public:
    using Object::Object;
    virtual void Delete(const char* key) { check(MPI_Info_delete(handle_, key)); }
    virtual void Get_nthkey(int n, char* key) const { check(MPI_Info_get_nthkey(handle_, n, key)); }
    virtual void Free() { check(MPI_Info_free(&handle_)); }
    virtual void Set(const char* key, const char* value) { check(MPI_Info_set(handle_, key, value)); }
    virtual bool Get_valuelen(const char* key, int& size) const {
        return get(MPI_Info_get_valuelen, *this, key, &size);
    }
    virtual bool Get(const char* key, int size, char* value) const {
        return get(MPI_Info_get, *this, key, size, value);
    }
    virtual int Get_nkeys() const { return get(MPI_Info_get_nkeys, *this); }
};

class WEIR_EXPORT Group : public Object<MPI_Group> {
public:
    using Object::Object;
    virtual Group Excl(int n, const int* ranks) const { return get(MPI_Group_excl, *this, n, ranks); }
    virtual int Get_rank() const { return get(MPI_Group_rank, *this); }
    virtual void Free() { check(MPI_Group_free(&handle_)); }
    virtual Group Range_excl(int n, int ranges[][3]) const { return get(MPI_Group_range_excl, *this, n, ranges); }
    virtual Group Range_incl(int n, int ranges[][3]) const { return get(MPI_Group_range_incl, *this, n, ranges); }
    virtual Group Incl(int n, const int* ranks) const { return get(MPI_Group_incl, *this, n, ranks); }
    virtual int Get_size() const { return get(MPI_Group_size, *this); }
};

class Comm;

class WEIR_EXPORT Datatype : public Object<MPI_Datatype> {
public:
    using Object::Object;
    virtual void Commit() { check(MPI_Type_commit(&handle_)); }
    virtual void Free() { check(MPI_Type_free(&handle_)); }
    virtual Datatype Create_indexed(int n, const int* lengths, const int* offsets) const {
        return get(MPI_Type_indexed, n, lengths, offsets, *this);
    }
    virtual Datatype Create_contiguous(int n) const { return get(MPI_Type_contiguous, n, *this); }
    virtual Datatype Create_vector(int n, int length, int stride) const {
        return get(MPI_Type_vector, n, length, stride, *this);
    }
    virtual int Pack_size(int n, const Comm& comm) const;
    virtual void Pack(const void* in, int n, void* out, int size, int& position, const Comm& comm) const;
    virtual int Get_size() const { return get(MPI_Type_size, *this); }
    virtual void Get_envelope(int& integers, int& addresses, int& types, int& combiner) const {
        check(MPI_Type_get_envelope(handle_, &integers, &addresses, &types, &combiner));
    }
    virtual Datatype Create_hvector(int n, int length, MPI_Aint stride) const {
        return get(MPI_Type_create_hvector, n, length, stride, *this);
    }
    virtual Datatype Create_resized(MPI_Aint lower, MPI_Aint extent) const {
        return get(MPI_Type_create_resized, *this, lower, extent);
    }
    virtual Datatype Create_indexed_block(int n, int length, const int* offsets) const {
        return get(MPI_Type_create_indexed_block, n, length, offsets, *this);
    }
    virtual MPI_Aint Pack_external_size(const char* datarep, int n) const {
        return get<MPI_Aint>(MPI_Pack_external_size, datarep, n, *this);
    }
    virtual Datatype Create_hindexed(int n, const int* lengths, const MPI_Aint* offsets) const {
        return get(MPI_Type_create_hindexed, n, lengths, offsets, *this);
    }
    virtual bool Get_attr(int key, void* value) const { return get(MPI_Type_get_attr, *this, key, value); }
    virtual void Get_true_extent(MPI_Aint& lower, MPI_Aint& extent) const {
        check(MPI_Type_get_true_extent(handle_, &lower, &extent));
    }
    virtual Datatype Create_darray(int size, int rank, int n, const int* sizes, const int* distributions,
                                   const int* arguments, const int* grid, int order) const {
        return get(MPI_Type_create_darray, size, rank, n, sizes, distributions, arguments, grid, order, *this);
    }
    virtual void Get_contents(int max_integers, int max_addresses, int max_types, int* integers, MPI_Aint* addresses,
                              Datatype* types) const;
    virtual void Set_attr(int key, void* value) { check(MPI_Type_set_attr(handle_, key, value)); }
    virtual void Set_name(const char* name) { check(MPI_Type_set_name(handle_, name)); }
    virtual Datatype Create_subarray(int n, const int* sizes, const int* subsizes, const int* starts, int order) const {
        return get(MPI_Type_create_subarray, n, sizes, subsizes, starts, order, *this);
    }
    virtual void Unpack_external(const char* datarep, const void* in, MPI_Aint size, MPI_Aint& position, void* out,
                                 int n) const {
        check(MPI_Unpack_external(datarep, in, size, &position, out, n, handle_));
    }
    virtual void Pack_external(const char* datarep, const void* in, int n, void* out, MPI_Aint size,
                               MPI_Aint& position) const {
        check(MPI_Pack_external(datarep, in, n, handle_, out, size, &position));
    }
    virtual void Get_extent(MPI_Aint& lower, MPI_Aint& extent) const {
        check(MPI_Type_get_extent(handle_, &lower, &extent));
    }
    virtual void Delete_attr(int key) { check(MPI_Type_delete_attr(handle_, key)); }
    virtual void Get_name(char* name, int& length) const { check(MPI_Type_get_name(handle_, name, &length)); }

    void Unpack(const void* in, int size, void* out, int n, int& position, const Comm& comm) const;
    static int Create_keyval(int (*copy)(const Datatype&, int, void*, void*, void*, bool&),
                             int (*erase)(Datatype&, int, void*, void*), void* state);
};
using Type = const Datatype&;

class WEIR_EXPORT Op : public Object<MPI_Op> {
public:
    using Object::Object;
    virtual void Free() { check(MPI_Op_free(&handle_)); }
    virtual bool Is_commutative() const { return get(MPI_Op_commutative, *this); }
    virtual void Reduce_local(const void* in, void* inout, int n, Type type) const {
        check(MPI_Reduce_local(in, inout, n, type, handle_));
    }

    void Init(void (*function)(const void*, void*, int, Type), bool commutes);
};

class WEIR_EXPORT Status {
public:
    virtual ~Status() = default;
    virtual bool Is_cancelled() const { return result_of(MPI_Test_cancelled, &raw); }
    virtual int Get_elements(Type type) const { return result_of(MPI_Get_elements, &raw, type); }
    virtual int Get_count(Type type) const { return result_of(MPI_Get_count, &raw, type); }
    virtual void Set_cancelled(bool cancelled) { check(MPI_Status_set_cancelled(&raw, cancelled)); }
    virtual void Set_elements(Type type, int n) { check(MPI_Status_set_elements(&raw, type, n)); }

    MPI_Status raw{};
};

class WEIR_EXPORT Request : public Object<MPI_Request> {
public:
    using Object::Object;
    virtual void Free() { check(MPI_Request_free(&handle_)); }
    virtual void Wait(Status& status) { check(MPI_Wait(&handle_, &status.raw)); }
    virtual void Wait() { check(MPI_Wait(&handle_, MPI_STATUS_IGNORE)); }
    virtual bool Test(Status& status) { return flag(MPI_Test, &handle_, &status.raw); }
    virtual bool Test() { return flag(MPI_Test, &handle_, MPI_STATUS_IGNORE); }
    virtual void Cancel() const { check(MPI_Cancel(const_cast<MPI_Request*>(&handle_))); }
    virtual bool Get_status(Status& status) const { return flag(MPI_Request_get_status, handle_, &status.raw); }
    virtual bool Get_status() const { return flag(MPI_Request_get_status, handle_, MPI_STATUS_IGNORE); }

private:
    template <class Handle>
    bool flag(int (*test)(Handle, int*, MPI_Status*), Handle request, MPI_Status* status) const {
        int done = 0;
        check(test(request, &done, status));
        return done != 0;
    }
};

class WEIR_EXPORT Prequest : public Request {
public:
    using Request::Request;
    virtual void Start() { check(MPI_Start(&handle_)); }
};

class WEIR_EXPORT Grequest : public Request {
public:
    using Request::Request;
    virtual void Complete() { check(MPI_Grequest_complete(handle_)); }

    Grequest Start(int (*query)(void*, Status&), int (*free)(void*), int (*cancel)(void*, bool), void* state);
};

class WEIR_EXPORT Win : public Object<MPI_Win, raise_on_win> {
public:
    using Object::Object;
    virtual Group Get_group() const { return get(MPI_Win_get_group, *this); }
    virtual void Fence(int mode) const { check(MPI_Win_fence(mode, handle_)); }
    virtual void Start(const Group& group, int mode) const { check(MPI_Win_start(group, mode, handle_)); }
    virtual void Free() { check(MPI_Win_free(&handle_)); }
    virtual void Put(const void* data, int n, Type type, int rank, MPI_Aint at, int m, Type target_type) const {
        check(MPI_Put(data, n, type, rank, at, m, target_type, handle_));
    }
    virtual void Wait() const { check(MPI_Win_wait(handle_)); }
    virtual bool Test() const { return get(MPI_Win_test, *this); }
    virtual void Get(void* data, int n, Type type, int rank, MPI_Aint at, int m, Type target_type) const {
        check(MPI_Get(data, n, type, rank, at, m, target_type, handle_));
    }
    virtual bool Get_attr(int key, void* value) const { return get(MPI_Win_get_attr, *this, key, value); }
    virtual void Set_attr(int key, void* value) { check(MPI_Win_set_attr(handle_, key, value)); }
    virtual void Complete() const { check(MPI_Win_complete(handle_)); }
    virtual void Set_errhandler(const Errhandler& handler) { check(MPI_Win_set_errhandler(handle_, handler)); }
    virtual void Set_name(const char* name) { check(MPI_Win_set_name(handle_, name)); }
    virtual void Accumulate(const void* data, int n, Type type, int rank, MPI_Aint at, int m, Type target_type,
                            const Op& op) const {
        check(MPI_Accumulate(data, n, type, rank, at, m, target_type, op, handle_));
    }
    virtual void Post(const Group& group, int mode) const { check(MPI_Win_post(group, mode, handle_)); }
    virtual void Unlock(int rank) const { check(MPI_Win_unlock(rank, handle_)); }
    virtual void Delete_attr(int key) { check(MPI_Win_delete_attr(handle_, key)); }
    virtual void Lock(int kind, int rank, int mode) const { check(MPI_Win_lock(kind, rank, mode, handle_)); }
    virtual Errhandler Get_errhandler() const { return get(MPI_Win_get_errhandler, *this); }
    virtual void Get_name(char* name, int& length) const { check(MPI_Win_get_name(handle_, name, &length)); }
    virtual void Call_errhandler(int code) const;

    static Errhandler Create_errhandler(void (*function)(Win&, int*, ...));
    static int Create_keyval(int (*copy)(const Win&, int, void*, void*, void*, bool&),
                             int (*erase)(Win&, int, void*, void*), void* state);
};

}  // namespace MPI

// The functions of the C++ bindings that a program does not have inline, except those that take callbacks.

#include "bindings/cxx/comm_classes.hpp"
#include "bindings/cxx/file_class.hpp"
#include "bindings/handles/cxx_errhandler.hpp"

namespace MPI {
namespace {

template <class Handle>
void throw_if_asked(int (*get_handler)(Handle, MPI_Errhandler*), Handle handle, int code) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (get_handler(handle, &handler) != MPI_SUCCESS) return;
    if (handler == weir::bindings::errors_throw_exceptions) throw Exception(code);
    PMPI_Errhandler_free(&handler);
}

}  // namespace

void raise_on_comm(MPI_Comm comm, int code) {
    throw_if_asked(PMPI_Comm_get_errhandler, comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm, code);
}
void raise_on_file(MPI_File file, int code) { throw_if_asked(PMPI_File_get_errhandler, file, code); }
void raise_on_win(MPI_Win win, int code) {
    if (win == MPI_WIN_NULL) return raise_on_comm(MPI_COMM_WORLD, code);
    throw_if_asked(PMPI_Win_get_errhandler, win, code);
}

void Comm::Call_errhandler(int code) const {
    check(code);
    MPI_Comm_call_errhandler(handle_, code);
}
void File::Call_errhandler(int code) const {
    check(code);
    MPI_File_call_errhandler(handle_, code);
}
void Win::Call_errhandler(int code) const {
    check(code);
    MPI_Win_call_errhandler(handle_, code);
}

int Datatype::Pack_size(int n, const Comm& comm) const { return get(MPI_Pack_size, n, handle_, comm); }
void Datatype::Pack(const void* in, int n, void* out, int size, int& position, const Comm& comm) const {
    check(MPI_Pack(in, n, handle_, out, size, &position, comm));
}
void Datatype::Unpack(const void* in, int size, void* out, int n, int& position, const Comm& comm) const {
    check(MPI_Unpack(in, size, &position, out, n, handle_, comm));
}
void Datatype::Get_contents(int max_integers, int max_addresses, int max_types, int* integers, MPI_Aint* addresses,
                            Datatype* types) const {
    std::vector<MPI_Datatype> handles(std::max(max_types, 0), MPI_DATATYPE_NULL);
    check(MPI_Type_get_contents(handle_, max_integers, max_addresses, max_types, integers, addresses, handles.data()));
    std::copy(handles.begin(), handles.end(), types);
}

Intercomm Comm::Get_parent() { return result_of(MPI_Comm_get_parent); }
Intercomm Comm::Join(int socket) { return result_of(MPI_Comm_join, socket); }
Intracomm Intercomm::Merge(bool high) const { return get(MPI_Intercomm_merge, handle_, high); }
Graphcomm Intracomm::Create_graph(int n, const int* index, const int* edges, bool reorder) const {
    return get(MPI_Graph_create, handle_, n, index, edges, reorder);
}
Cartcomm Intracomm::Create_cart(int n, const int* sizes, const bool* periodic, bool reorder) const {
    return get(MPI_Cart_create, handle_, n, sizes, as_integers(periodic, n).data(), reorder);
}

#pragma GCC visibility push(default)

void MPIR_Call_world_errhand(int code) { check(code); }

void Init() { check(MPI_Init(nullptr, nullptr)); }
void Init(int& argc, char**& argv) { check(MPI_Init(&argc, &argv)); }
int Init_thread(int required) { return result_of(MPI_Init_thread, nullptr, nullptr, required); }
int Init_thread(int& argc, char**& argv, int required) { return result_of(MPI_Init_thread, &argc, &argv, required); }
void Finalize() { check(MPI_Finalize()); }
bool Is_initialized() { return result_of(MPI_Initialized); }
bool Is_finalized() { return result_of(MPI_Finalized); }
bool Is_thread_main() { return result_of(MPI_Is_thread_main); }
int Query_thread() { return result_of(MPI_Query_thread); }
double Wtime() { return MPI_Wtime(); }
double Wtick() { return MPI_Wtick(); }
void Pcontrol(int level, ...) { MPI_Pcontrol(level); }
void Get_version(int& version, int& subversion) { check(MPI_Get_version(&version, &subversion)); }
void Get_processor_name(char* name, int& length) { check(MPI_Get_processor_name(name, &length)); }
void Compute_dims(int nodes, int n, int* sizes) { check(MPI_Dims_create(nodes, n, sizes)); }

int Get_error_class(int code) { return result_of(MPI_Error_class, code); }
void Get_error_string(int code, char* text, int& length) { check(MPI_Error_string(code, text, &length)); }
int Add_error_class() { return result_of(MPI_Add_error_class); }
int Add_error_code(int error_class) { return result_of(MPI_Add_error_code, error_class); }
void Add_error_string(int code, const char* text) { check(MPI_Add_error_string(code, text)); }

void Attach_buffer(void* buffer, int size) { check(MPI_Buffer_attach(buffer, size)); }
int Detach_buffer(void*& buffer) { return result_of(MPI_Buffer_detach, &buffer); }
void* Alloc_mem(MPI_Aint size, const Info& info) { return result_of<void*>(MPI_Alloc_mem, size, info); }
void Free_mem(void* base) { check(MPI_Free_mem(base)); }
MPI_Aint Get_address(const void* location) { return result_of<MPI_Aint>(MPI_Get_address, location); }

void Open_port(const Info& info, char* port) { check(MPI_Open_port(info, port)); }
void Close_port(const char* port) { check(MPI_Close_port(port)); }
void Publish_name(const char* name, const Info& info, const char* port) { check(MPI_Publish_name(name, info, port)); }
void Unpublish_name(const char* name, const Info& info, const char* port) {
    check(MPI_Unpublish_name(name, info, port));
}
void Lookup_name(const char* name, const Info& info, char* port) { check(MPI_Lookup_name(name, info, port)); }

#pragma GCC visibility pop

}  // namespace MPI

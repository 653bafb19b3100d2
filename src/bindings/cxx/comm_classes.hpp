#pragma once

// The communicator classes of the C++ bindings. The order of the virtual functions is part of MPICH's ABI.

#include <algorithm>
#include <vector>

#include "bindings/cxx/basic_classes.hpp"

namespace MPI {

class Intercomm;
class Intracomm;
class Cartcomm;
class Graphcomm;

class WEIR_EXPORT Comm : public Object<MPI_Comm, raise_on_comm> {
public:
    using Object::Object;
    virtual Group Get_group() const { return get(MPI_Comm_group, handle_); }
    virtual int Get_rank() const { return get(MPI_Comm_rank, handle_); }
    virtual Prequest Bsend_init(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Bsend_init, data, n, type, dest, tag, handle_);
    }
    virtual Prequest Ssend_init(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Ssend_init, data, n, type, dest, tag, handle_);
    }
    virtual bool Is_inter() const { return get(MPI_Comm_test_inter, handle_); }
    virtual Prequest Rsend_init(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Rsend_init, data, n, type, dest, tag, handle_);
    }
    virtual Request Ibsend(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Ibsend, data, n, type, dest, tag, handle_);
    }
    virtual void Abort(int code) const { check(MPI_Abort(handle_, code)); }
    virtual void Free() { check(MPI_Comm_free(&handle_)); }
    virtual Prequest Send_init(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Send_init, data, n, type, dest, tag, handle_);
    }
    virtual void Recv(void* data, int n, Type type, int source, int tag, Status& status) const {
        check(MPI_Recv(data, n, type, source, tag, handle_, &status.raw));
    }
    virtual void Recv(void* data, int n, Type type, int source, int tag) const {
        check(MPI_Recv(data, n, type, source, tag, handle_, MPI_STATUS_IGNORE));
    }
    virtual void Sendrecv(const void* in, int n, Type sent, int dest, int send_tag, void* out, int m, Type received,
                          int source, int tag, Status& status) const {
        check(MPI_Sendrecv(in, n, sent, dest, send_tag, out, m, received, source, tag, handle_, &status.raw));
    }
    virtual void Sendrecv(const void* in, int n, Type sent, int dest, int send_tag, void* out, int m, Type received,
                          int source, int tag) const {
        check(MPI_Sendrecv(in, n, sent, dest, send_tag, out, m, received, source, tag, handle_, MPI_STATUS_IGNORE));
    }
    virtual void Sendrecv_replace(void* data, int n, Type type, int dest, int send_tag, int source, int tag,
                                  Status& status) const {
        check(MPI_Sendrecv_replace(data, n, type, dest, send_tag, source, tag, handle_, &status.raw));
    }
    virtual void Sendrecv_replace(void* data, int n, Type type, int dest, int send_tag, int source, int tag) const {
        check(MPI_Sendrecv_replace(data, n, type, dest, send_tag, source, tag, handle_, MPI_STATUS_IGNORE));
    }
    virtual int Get_topology() const { return get(MPI_Topo_test, handle_); }
    virtual Request Isend(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Isend, data, n, type, dest, tag, handle_);
    }
    virtual void Probe(int source, int tag, Status& status) const {
        check(MPI_Probe(source, tag, handle_, &status.raw));
    }
    virtual void Probe(int source, int tag) const { check(MPI_Probe(source, tag, handle_, MPI_STATUS_IGNORE)); }
    virtual int Get_size() const { return get(MPI_Comm_size, handle_); }
    virtual Request Issend(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Issend, data, n, type, dest, tag, handle_);
    }
    virtual void Set_errhandler(const Errhandler& handler) { check(MPI_Comm_set_errhandler(handle_, handler)); }
    virtual void Send(const void* data, int n, Type type, int dest, int tag) const {
        check(MPI_Send(data, n, type, dest, tag, handle_));
    }
    virtual Request Irsend(const void* data, int n, Type type, int dest, int tag) const {
        return get(MPI_Irsend, data, n, type, dest, tag, handle_);
    }
    virtual void Ssend(const void* data, int n, Type type, int dest, int tag) const {
        check(MPI_Ssend(data, n, type, dest, tag, handle_));
    }
    virtual Prequest Recv_init(void* data, int n, Type type, int source, int tag) const {
        return get(MPI_Recv_init, data, n, type, source, tag, handle_);
    }
    virtual bool Iprobe(int source, int tag, Status& status) const { return has_message(source, tag, &status.raw); }
    virtual bool Iprobe(int source, int tag) const { return has_message(source, tag, MPI_STATUS_IGNORE); }
    virtual void Bsend(const void* data, int n, Type type, int dest, int tag) const {
        check(MPI_Bsend(data, n, type, dest, tag, handle_));
    }
    virtual Request Irecv(void* data, int n, Type type, int source, int tag) const {
        return get(MPI_Irecv, data, n, type, source, tag, handle_);
    }
    virtual Errhandler Get_errhandler() const { return get(MPI_Comm_get_errhandler, handle_); }
    virtual void Rsend(const void* data, int n, Type type, int dest, int tag) const {
        check(MPI_Rsend(data, n, type, dest, tag, handle_));
    }
    virtual void Gatherv(const void* in, int n, Type sent, void* out, const int* ms, const int* to, Type received,
                         int root) const {
        check(MPI_Gatherv(in, n, sent, out, ms, to, received, root, handle_));
    }
    virtual void Disconnect() { check(MPI_Comm_disconnect(&handle_)); }
    virtual void Allreduce(const void* in, void* out, int n, Type type, const Op& op) const {
        check(MPI_Allreduce(in, out, n, type, op, handle_));
    }
    virtual void Alltoallw(const void* in, const int* ns, const int* from, const Datatype* sent, void* out,
                           const int* ms, const int* to, const Datatype* received) const {
        const int peers =
            get(get(PMPI_Comm_test_inter, handle_) != 0 ? PMPI_Comm_remote_size : PMPI_Comm_size, handle_);
        const std::vector<MPI_Datatype> c_sent(sent, sent + (in == MPI_IN_PLACE ? 0 : peers));
        const std::vector<MPI_Datatype> c_received(received, received + peers);
        check(MPI_Alltoallw(in, ns, from, c_sent.data(), out, ms, to, c_received.data(), handle_));
    }
    virtual void Alltoall(const void* in, int n, Type sent, void* out, int m, Type received) const {
        check(MPI_Alltoall(in, n, sent, out, m, received, handle_));
    }
    virtual bool Get_attr(int key, void* value) const { return get(MPI_Comm_get_attr, handle_, key, value); }
    virtual void Barrier() const { check(MPI_Barrier(handle_)); }
    virtual void Bcast(void* data, int n, Type type, int root) const { check(MPI_Bcast(data, n, type, root, handle_)); }
    virtual void Set_attr(int key, void* value) { check(MPI_Comm_set_attr(handle_, key, value)); }
    virtual void Set_name(const char* name) { check(MPI_Comm_set_name(handle_, name)); }
    virtual void Alltoallv(const void* in, const int* ns, const int* from, Type sent, void* out, const int* ms,
                           const int* to, Type received) const {
        check(MPI_Alltoallv(in, ns, from, sent, out, ms, to, received, handle_));
    }
    virtual void Reduce_scatter(const void* in, void* out, const int* ns, Type type, const Op& op) const {
        check(MPI_Reduce_scatter(in, out, ns, type, op, handle_));
    }
    virtual void Scatter(const void* in, int n, Type sent, void* out, int m, Type received, int root) const {
        check(MPI_Scatter(in, n, sent, out, m, received, root, handle_));
    }
    virtual void Gather(const void* in, int n, Type sent, void* out, int m, Type received, int root) const {
        check(MPI_Gather(in, n, sent, out, m, received, root, handle_));
    }
    virtual void Reduce(const void* in, void* out, int n, Type type, const Op& op, int root) const {
        check(MPI_Reduce(in, out, n, type, op, root, handle_));
    }
    virtual void Allgather(const void* in, int n, Type sent, void* out, int m, Type received) const {
        check(MPI_Allgather(in, n, sent, out, m, received, handle_));
    }
    virtual void Delete_attr(int key) { check(MPI_Comm_delete_attr(handle_, key)); }
    virtual void Scatterv(const void* in, const int* ns, const int* from, Type sent, void* out, int m, Type received,
                          int root) const {
        check(MPI_Scatterv(in, ns, from, sent, out, m, received, root, handle_));
    }
    virtual void Get_name(char* name, int& length) const { check(MPI_Comm_get_name(handle_, name, &length)); }
    virtual void Allgatherv(const void* in, int n, Type sent, void* out, const int* ms, const int* to,
                            Type received) const {
        check(MPI_Allgatherv(in, n, sent, out, ms, to, received, handle_));
    }
    virtual Comm& Clone() const = 0;
    virtual void Call_errhandler(int code) const;
    virtual void Reduce_scatter_block(const void* in, void* out, int n, Type type, const Op& op) const {
        check(MPI_Reduce_scatter_block(in, out, n, type, op, handle_));
    }

    static Intercomm Get_parent();
    static Intercomm Join(int socket);
    static Errhandler Create_errhandler(void (*function)(Comm&, int*, ...));
    static int Create_keyval(int (*copy)(const Comm&, int, void*, void*, void*, bool&),
                             int (*erase)(Comm&, int, void*, void*), void* state);

private:
    bool has_message(int source, int tag, MPI_Status* status) const {
        int found = 0;
        check(MPI_Iprobe(source, tag, handle_, &found, status));
        return found != 0;
    }
};

class WEIR_EXPORT Nullcomm : public Comm {
public:
    using Comm::Comm;
    Comm& Clone() const override { return *new Nullcomm(MPI_COMM_NULL); }
};

class WEIR_EXPORT Intercomm : public Comm {
public:
    using Comm::Comm;
    Intercomm& Clone() const override { return *new Intercomm(get(MPI_Comm_dup, handle_)); }
    virtual Intracomm Merge(bool high) const;
    virtual Group Get_remote_group() const { return get(MPI_Comm_remote_group, handle_); }
    virtual int Get_remote_size() const { return get(MPI_Comm_remote_size, handle_); }
    virtual Intercomm Split(int color, int key) const { return get(MPI_Comm_split, handle_, color, key); }
};

class WEIR_EXPORT Intracomm : public Comm {
public:
    using Comm::Comm;
    Intracomm& Clone() const override { return *new Intracomm(get(MPI_Comm_dup, handle_)); }
    virtual Intercomm Create_intercomm(int leader, const Comm& bridge, int remote_leader, int tag) const {
        return get(MPI_Intercomm_create, handle_, leader, bridge, remote_leader, tag);
    }
    virtual Intracomm Split(int color, int key) const { return get(MPI_Comm_split, handle_, color, key); }
    virtual Graphcomm Create_graph(int n, const int* index, const int* edges, bool reorder) const;
    virtual Cartcomm Create_cart(int n, const int* sizes, const bool* periodic, bool reorder) const;
    virtual Intracomm Create(const Group& group) const { return get(MPI_Comm_create, handle_, group); }
    virtual void Scan(const void* in, void* out, int n, Type type, const Op& op) const {
        check(MPI_Scan(in, out, n, type, op, handle_));
    }
    virtual void Exscan(const void* in, void* out, int n, Type type, const Op& op) const {
        check(MPI_Exscan(in, out, n, type, op, handle_));
    }
    virtual Intercomm Accept(const char* port, const Info& info, int root) const {
        return get(MPI_Comm_accept, port, info, root, handle_);
    }
    virtual Intercomm Connect(const char* port, const Info& info, int root) const {
        return get(MPI_Comm_connect, port, info, root, handle_);
    }
};

class WEIR_EXPORT Graphcomm : public Intracomm {
public:
    using Intracomm::Intracomm;
    Graphcomm& Clone() const override { return *new Graphcomm(get(MPI_Comm_dup, handle_)); }
    virtual void Get_dims(int* nodes, int* edges) const { check(MPI_Graphdims_get(handle_, nodes, edges)); }
    virtual void Get_topo(int max_nodes, int max_edges, int* index, int* edges) const {
        check(MPI_Graph_get(handle_, max_nodes, max_edges, index, edges));
    }
    virtual int Map(int n, const int* index, const int* edges) const {
        return get(MPI_Graph_map, handle_, n, index, edges);
    }
    virtual void Get_neighbors(int rank, int capacity, int* neighbors) const {
        check(MPI_Graph_neighbors(handle_, rank, capacity, neighbors));
    }
    virtual int Get_neighbors_count(int rank) const { return get(MPI_Graph_neighbors_count, handle_, rank); }
};

inline std::vector<int> as_integers(const bool* flags, int n) { return {flags, flags + std::max(n, 0)}; }

class WEIR_EXPORT Cartcomm : public Intracomm {
public:
    using Intracomm::Intracomm;
    Cartcomm& Clone() const override { return *new Cartcomm(get(MPI_Comm_dup, handle_)); }
    virtual void Get_coords(int rank, int capacity, int* coordinates) const {
        check(MPI_Cart_coords(handle_, rank, capacity, coordinates));
    }
    virtual int Get_cart_rank(const int* coordinates) const { return get(MPI_Cart_rank, handle_, coordinates); }
    virtual int Get_dim() const { return get(MPI_Cartdim_get, handle_); }
    virtual void Get_topo(int capacity, int* sizes, bool* periodic, int* coordinates) const {
        std::vector<int> flags(std::max(capacity, 0));
        check(MPI_Cart_get(handle_, capacity, sizes, flags.data(), coordinates));
        std::copy(flags.begin(), flags.end(), periodic);
    }
    virtual int Map(int n, const int* sizes, const bool* periodic) const {
        return get(MPI_Cart_map, handle_, n, sizes, as_integers(periodic, n).data());
    }
    virtual Cartcomm Sub(const bool* kept) const {
        return get(MPI_Cart_sub, handle_, as_integers(kept, get(PMPI_Cartdim_get, handle_)).data());
    }
    virtual void Shift(int dimension, int distance, int& source, int& dest) const {
        check(MPI_Cart_shift(handle_, dimension, distance, &source, &dest));
    }
};

}  // namespace MPI

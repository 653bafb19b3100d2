#pragma once

// MPI::File of the C++ bindings. The order of the virtual functions is part of MPICH's ABI.

#include "bindings/cxx/basic_classes.hpp"

namespace MPI {

class WEIR_EXPORT File : public Object<MPI_File, raise_on_file> {
public:
    using Object::Object;
    virtual MPI_Aint Get_type_extent(Type type) const { return get<MPI_Aint>(MPI_File_get_type_extent, handle_, type); }
    virtual void Read_ordered_end(void* data, Status& status) {
        check(MPI_File_read_ordered_end(handle_, data, &status.raw));
    }
    virtual void Read_ordered_end(void* data) { check(MPI_File_read_ordered_end(handle_, data, MPI_STATUS_IGNORE)); }
    virtual void Seek_shared(MPI_Offset at, int whence) { check(MPI_File_seek_shared(handle_, at, whence)); }
    virtual void Read_ordered(void* data, int n, Type type, Status& status) {
        check(MPI_File_read_ordered(handle_, data, n, type, &status.raw));
    }
    virtual void Read_ordered(void* data, int n, Type type) {
        check(MPI_File_read_ordered(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual Request Iread_shared(void* data, int n, Type type) {
        return get(MPI_File_iread_shared, handle_, data, n, type);
    }
    virtual Info Get_info() const { return get(MPI_File_get_info, handle_); }
    virtual void Write_ordered_begin(const void* data, int n, Type type) {
        check(MPI_File_write_ordered_begin(handle_, data, n, type));
    }
    virtual void Set_info(const Info& info) { check(MPI_File_set_info(handle_, info)); }
    virtual void Write_ordered(const void* data, int n, Type type, Status& status) {
        check(MPI_File_write_ordered(handle_, data, n, type, &status.raw));
    }
    virtual void Write_ordered(const void* data, int n, Type type) {
        check(MPI_File_write_ordered(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual void Sync() { check(MPI_File_sync(handle_)); }
    virtual void Read(void* data, int n, Type type, Status& status) {
        check(MPI_File_read(handle_, data, n, type, &status.raw));
    }
    virtual void Read(void* data, int n, Type type) { check(MPI_File_read(handle_, data, n, type, MPI_STATUS_IGNORE)); }
    virtual void Write_all(const void* data, int n, Type type, Status& status) {
        check(MPI_File_write_all(handle_, data, n, type, &status.raw));
    }
    virtual void Write_all(const void* data, int n, Type type) {
        check(MPI_File_write_all(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual MPI_Offset Get_size() const { return get<MPI_Offset>(MPI_File_get_size, handle_); }
    virtual void Write_all_end(const void* data, Status& status) {
        check(MPI_File_write_all_end(handle_, data, &status.raw));
    }
    virtual void Write_all_end(const void* data) { check(MPI_File_write_all_end(handle_, data, MPI_STATUS_IGNORE)); }
    virtual void Read_ordered_begin(void* data, int n, Type type) {
        check(MPI_File_read_ordered_begin(handle_, data, n, type));
    }
    virtual Request Iread_at(MPI_Offset at, void* data, int n, Type type) {
        return get(MPI_File_iread_at, handle_, at, data, n, type);
    }
    virtual void Write_at_all_end(const void* data, Status& status) {
        check(MPI_File_write_at_all_end(handle_, data, &status.raw));
    }
    virtual void Write_at_all_end(const void* data) {
        check(MPI_File_write_at_all_end(handle_, data, MPI_STATUS_IGNORE));
    }
    virtual MPI_Offset Get_position_shared() const { return get<MPI_Offset>(MPI_File_get_position_shared, handle_); }
    virtual void Write_shared(const void* data, int n, Type type, Status& status) {
        check(MPI_File_write_shared(handle_, data, n, type, &status.raw));
    }
    virtual void Write_shared(const void* data, int n, Type type) {
        check(MPI_File_write_shared(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual Request Iwrite_at(MPI_Offset at, const void* data, int n, Type type) {
        return get(MPI_File_iwrite_at, handle_, at, data, n, type);
    }
    virtual void Get_view(MPI_Offset& start, Datatype& etype, Datatype& filetype, char* datarep) const {
        check(MPI_File_get_view(handle_, &start, etype.address(), filetype.address(), datarep));
    }
    virtual void Write_all_begin(const void* data, int n, Type type) {
        check(MPI_File_write_all_begin(handle_, data, n, type));
    }
    virtual void Read_all_end(void* data, Status& status) { check(MPI_File_read_all_end(handle_, data, &status.raw)); }
    virtual void Read_all_end(void* data) { check(MPI_File_read_all_end(handle_, data, MPI_STATUS_IGNORE)); }
    virtual MPI_Offset Get_byte_offset(MPI_Offset at) const {
        return get<MPI_Offset>(MPI_File_get_byte_offset, handle_, at);
    }
    virtual Request Iread(void* data, int n, Type type) { return get(MPI_File_iread, handle_, data, n, type); }
    virtual void Read_at_all_end(void* data, Status& status) {
        check(MPI_File_read_at_all_end(handle_, data, &status.raw));
    }
    virtual void Read_at_all_end(void* data) { check(MPI_File_read_at_all_end(handle_, data, MPI_STATUS_IGNORE)); }
    virtual void Write_at(MPI_Offset at, const void* data, int n, Type type, Status& status) {
        check(MPI_File_write_at(handle_, at, data, n, type, &status.raw));
    }
    virtual void Write_at(MPI_Offset at, const void* data, int n, Type type) {
        check(MPI_File_write_at(handle_, at, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual void Write_at_all_begin(MPI_Offset at, const void* data, int n, Type type) {
        check(MPI_File_write_at_all_begin(handle_, at, data, n, type));
    }
    virtual Errhandler Get_errhandler() const { return get(MPI_File_get_errhandler, handle_); }
    virtual int Get_amode() const { return get(MPI_File_get_amode, handle_); }
    virtual void Set_atomicity(bool atomic) { check(MPI_File_set_atomicity(handle_, atomic)); }
    virtual Group Get_group() const { return get(MPI_File_get_group, handle_); }
    virtual MPI_Offset Get_position() const { return get<MPI_Offset>(MPI_File_get_position, handle_); }
    virtual void Seek(MPI_Offset at, int whence) { check(MPI_File_seek(handle_, at, whence)); }
    virtual void Read_all_begin(void* data, int n, Type type) {
        check(MPI_File_read_all_begin(handle_, data, n, type));
    }
    virtual void Read_at_all_begin(MPI_Offset at, void* data, int n, Type type) {
        check(MPI_File_read_at_all_begin(handle_, at, data, n, type));
    }
    virtual void Read_all(void* data, int n, Type type, Status& status) {
        check(MPI_File_read_all(handle_, data, n, type, &status.raw));
    }
    virtual void Read_all(void* data, int n, Type type) {
        check(MPI_File_read_all(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual void Preallocate(MPI_Offset size) { check(MPI_File_preallocate(handle_, size)); }
    virtual void Read_at_all(MPI_Offset at, void* data, int n, Type type, Status& status) {
        check(MPI_File_read_at_all(handle_, at, data, n, type, &status.raw));
    }
    virtual void Read_at_all(MPI_Offset at, void* data, int n, Type type) {
        check(MPI_File_read_at_all(handle_, at, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual void Read_shared(void* data, int n, Type type, Status& status) {
        check(MPI_File_read_shared(handle_, data, n, type, &status.raw));
    }
    virtual void Read_shared(void* data, int n, Type type) {
        check(MPI_File_read_shared(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual Request Iwrite(const void* data, int n, Type type) { return get(MPI_File_iwrite, handle_, data, n, type); }
    virtual Request Iwrite_shared(const void* data, int n, Type type) {
        return get(MPI_File_iwrite_shared, handle_, data, n, type);
    }
    virtual void Set_errhandler(const Errhandler& handler) { check(MPI_File_set_errhandler(handle_, handler)); }
    virtual void Write_at_all(MPI_Offset at, const void* data, int n, Type type, Status& status) {
        check(MPI_File_write_at_all(handle_, at, data, n, type, &status.raw));
    }
    virtual void Write_at_all(MPI_Offset at, const void* data, int n, Type type) {
        check(MPI_File_write_at_all(handle_, at, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual void Set_size(MPI_Offset size) { check(MPI_File_set_size(handle_, size)); }
    // MPICH declares `filetype` by value, which the C++ ABI passes by reference for this class.
    virtual void Set_view(MPI_Offset start, Type etype, Type filetype, const char* datarep, const Info& info) {
        check(MPI_File_set_view(handle_, start, etype, filetype, datarep, info));
    }
    virtual void Read_at(MPI_Offset at, void* data, int n, Type type, Status& status) {
        check(MPI_File_read_at(handle_, at, data, n, type, &status.raw));
    }
    virtual void Read_at(MPI_Offset at, void* data, int n, Type type) {
        check(MPI_File_read_at(handle_, at, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual void Close() { check(MPI_File_close(&handle_)); }
    virtual void Write_ordered_end(const void* data, Status& status) {
        check(MPI_File_write_ordered_end(handle_, data, &status.raw));
    }
    virtual void Write_ordered_end(const void* data) {
        check(MPI_File_write_ordered_end(handle_, data, MPI_STATUS_IGNORE));
    }
    virtual void Write(const void* data, int n, Type type, Status& status) {
        check(MPI_File_write(handle_, data, n, type, &status.raw));
    }
    virtual void Write(const void* data, int n, Type type) {
        check(MPI_File_write(handle_, data, n, type, MPI_STATUS_IGNORE));
    }
    virtual bool Get_atomicity() const { return get(MPI_File_get_atomicity, handle_); }
    virtual void Call_errhandler(int code) const;

    static Errhandler Create_errhandler(void (*function)(File&, int*, ...));
};

}  // namespace MPI

#pragma once

// The MPI-IO calls: conversion of the ABI's constants, and the statuses and requests of reads and writes.

#include "bindings/arguments.hpp"
#include "io/file.hpp"

namespace weir::calls {

Ref<io::File> open_file(comm::Communicator& comm, std::string_view name, int amode, const comm::Info* hints);
/// Frees the handle even if closing fails.
void close_file(HandleSlot<io::File>& file);

int amode_of(io::Mode mode);
io::Whence whence_of(int whence);
Ref<comm::Info> file_hints(const io::File& file);

void set_file_view(io::File& file, Count displacement, LazyDatatype etype, LazyDatatype filetype,
                   std::string_view datarep, const comm::Info* hints);
/// Returns a duplicate for the user to free, or the type itself if it is predefined.
datatype::TypeRef type_for_user(const datatype::Datatype& type);

inline constexpr io::IoDirection reading = io::IoDirection::read;
inline constexpr io::IoDirection writing = io::IoDirection::write;

constexpr io::AccessStart at_offset(Count offset) { return {io::AccessStart::From::offset, offset}; }
inline constexpr io::AccessStart at_individual_pointer{io::AccessStart::From::individual_pointer};
inline constexpr io::AccessStart at_shared_pointer{io::AccessStart::From::shared_pointer};

/// Stores the status, and then throws the failure if there is one.
void store_status(const io::Outcome& io_result, StatusSlot status);

void transfer(io::File& file, io::IoDirection direction, io::AccessStart start, const datatype::Buffer& memory,
              StatusSlot status);
void transfer(io::File& file, io::IoDirection direction, io::AccessStart start, const datatype::Buffer& memory,
              RequestSlot request);
void transfer_all(io::File& file, io::IoDirection direction, io::AccessStart start, const LazyBuffer& memory,
                  StatusSlot status);
void transfer_all(io::File& file, io::IoDirection direction, io::AccessStart start, const LazyBuffer& memory,
                  RequestSlot request);
void begin_split(io::File& file, io::IoDirection direction, io::AccessStart start, const LazyBuffer& memory);

}  // namespace weir::calls

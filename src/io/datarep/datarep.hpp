#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "datatype/typemap/element_cursor.hpp"
#include "io/io_types.hpp"

namespace weir::io {

/// A range of whole basic elements of a buffer, converted in one step.
struct DatarepChunk {
    /// At the chunk's first element.
    datatype::ElementCursor start;
    /// Where the chunk starts and ends, among the buffer's basic elements and in the buffer's packed data.
    Count first_element = 0;
    Count end_element = 0;
    Count first_byte = 0;
    Count end_byte = 0;
    Count file_bytes = 0;
};

/// A data representation: how values are stored in a file. Datareps last as long as the process.
class Datarep {
public:
    explicit Datarep(std::string_view name) : name_(name) {}
    Datarep(const Datarep&) = delete;
    Datarep& operator=(const Datarep&) = delete;
    virtual ~Datarep() = default;

    [[nodiscard]] static const Datarep& named(std::string_view name);
    /// Throws if the name is taken.
    static void register_datarep(std::unique_ptr<Datarep> datarep);

    [[nodiscard]] const std::string& name() const { return name_; }
    /// Whether the file holds the same bytes as memory, so that no conversion is needed.
    [[nodiscard]] virtual bool native() const { return false; }

    /// The bytes that a value of a basic type takes in the file, at least one.
    [[nodiscard]] virtual Count size_of(const datatype::Datatype& basic) const = 0;
    /// Converts a chunk of `memory` from or to the chunk's `file_bytes` at `stored`.
    virtual void convert(IoDirection direction, const datatype::Buffer& memory, const DatarepChunk& chunk,
                         std::byte* stored) const = 0;

    /// A type's layout in the file.
    [[nodiscard]] datatype::TypeRef in_file(const datatype::Datatype& type) const;
    /// The size of `in_file(type)`.
    [[nodiscard]] virtual Count size_in_file(const datatype::Datatype& type) const;

protected:
    /// The identity conversion.
    static void copy(IoDirection direction, const datatype::Buffer& memory, const DatarepChunk& chunk,
                     std::byte* stored);

private:
    std::string name_;
};

}  // namespace weir::io

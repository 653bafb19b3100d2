#include "io/datarep/datarep.hpp"

#include <vector>

#include "base/core/error.hpp"
#include "base/core/text_fields.hpp"
#include "datatype/derived/rescaled.hpp"
#include "datatype/pack/external32.hpp"

namespace weir::io {
namespace {

class NativeDatarep final : public Datarep {
public:
    using Datarep::Datarep;

    [[nodiscard]] bool native() const override { return true; }
    [[nodiscard]] Count size_of(const datatype::Datatype& basic) const override { return basic.size(); }
    [[nodiscard]] Count size_in_file(const datatype::Datatype& type) const override { return type.size(); }
    void convert(IoDirection direction, const datatype::Buffer& memory, const DatarepChunk& chunk,
                 std::byte* stored) const override {
        copy(direction, memory, chunk, stored);
    }
};

class External32Datarep final : public Datarep {
public:
    using Datarep::Datarep;

    [[nodiscard]] Count size_of(const datatype::Datatype& basic) const override { return size_in_file(basic); }
    [[nodiscard]] Count size_in_file(const datatype::Datatype& type) const override { return external_bytes(1, type); }
    void convert(IoDirection direction, const datatype::Buffer& memory, const DatarepChunk& chunk,
                 std::byte* stored) const override {
        if (direction == IoDirection::write) {
            pack_external(memory, chunk.start, chunk.first_byte, chunk.end_byte, stored);
        } else {
            unpack_external(stored, memory, chunk.start, chunk.first_byte, chunk.end_byte);
        }
    }
};

constexpr std::size_t predefined_datareps = 3;

/// Never destroyed, since programs call MPI from their exit handlers.
std::vector<const Datarep*>& datareps() {
    static auto& all = *new std::vector<const Datarep*>{new NativeDatarep("native"), new NativeDatarep("internal"),
                                                        new External32Datarep("external32")};
    return all;
}

/// The predefined names match in any case, since Fortran programs write them in capitals.
const Datarep* find_datarep(std::string_view name) {
    const auto& all = datareps();
    for (std::size_t index = 0; index < all.size(); ++index) {
        if (all[index]->name() == (index < predefined_datareps ? lower_case(name) : name)) return all[index];
    }
    return nullptr;
}

}  // namespace

const Datarep& Datarep::named(std::string_view name) {
    if (const Datarep* found = find_datarep(name)) return *found;
    throw Error(ErrorClass::unsupported_datarep, text("no data representation is called \"{}\"", name),
                "use native, internal or external32, or call MPI_Register_datarep on every rank first");
}

void Datarep::register_datarep(std::unique_ptr<Datarep> datarep) {
    if (find_datarep(datarep->name()) != nullptr) {
        fail(ErrorClass::dup_datarep, "a data representation is called \"{}\" already", datarep->name());
    }
    datareps().push_back(datarep.get());
    static_cast<void>(datarep.release());
}

datatype::TypeRef Datarep::in_file(const datatype::Datatype& type) const {
    if (native()) return &type;
    return rescaled(type, [this](const datatype::Datatype& basic) { return size_of(basic); });
}

Count Datarep::size_in_file(const datatype::Datatype& type) const { return in_file(type)->size(); }

void Datarep::copy(IoDirection direction, const datatype::Buffer& memory, const DatarepChunk& chunk,
                   std::byte* stored) {
    const Count bytes = chunk.end_byte - chunk.first_byte;
    if (bytes != chunk.file_bytes) {
        fail(ErrorClass::conversion, "{} bytes of memory take {} in the file, and no function converts them", bytes,
             chunk.file_bytes);
    }
    const std::span packed(stored, static_cast<std::size_t>(bytes));
    direction == IoDirection::write ? pack(memory, chunk.first_byte, packed) : unpack(packed, memory, chunk.first_byte);
}

}  // namespace weir::io

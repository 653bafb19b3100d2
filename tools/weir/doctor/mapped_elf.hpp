#pragma once

#include <elf.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weir::command {

/// A program or a library, for reading. It may be any file, so every offset is checked, and a bad one throws.
class MappedElf {
public:
    explicit MappedElf(std::string path);

    [[nodiscard]] std::string_view bytes() const { return {mapping_.get(), mapping_.get_deleter().size}; }
    [[nodiscard]] bool is_elf() const { return bytes().starts_with(ELFMAG); }
    /// Whether both are for one kind of processor. What follows is for a file that is like this program.
    [[nodiscard]] bool same_architecture(const MappedElf& other) const;

    /// The sonames of the libraries that it asks for itself.
    [[nodiscard]] std::vector<std::string_view> needed() const;
    /// The symbols without which it does not run.
    [[nodiscard]] std::vector<std::string_view> imports() const;
    /// With `SHT_DYNSYM`, those that it offers to others; with `SHT_SYMTAB`, all, unless it was stripped.
    [[nodiscard]] std::vector<std::string_view> definitions(unsigned table = SHT_DYNSYM) const;

private:
    struct Unmap {
        std::size_t size;
        void operator()(const char* start) const;
    };

    [[nodiscard]] std::string_view part(std::size_t offset, std::size_t size) const;
    template <class Record>
    [[nodiscard]] Record record_at(std::size_t offset) const;
    /// Calls `visit` with each record of the sections of a type, and with a function that looks up its names.
    template <class Record, class Visit>
    void for_each_record(unsigned section_type, const Visit& visit) const;

    std::string path_;
    std::unique_ptr<const char, Unmap> mapping_{nullptr, Unmap{0}};
};

}  // namespace weir::command

#pragma once

#include <elf.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weir::command {

/// A program or library, mapped for reading. The file is untrusted: every offset is checked, and a bad offset throws.
class MappedElf {
public:
    explicit MappedElf(std::string path);

    [[nodiscard]] std::string_view bytes() const { return {mapping_.get(), mapping_.get_deleter().size}; }
    [[nodiscard]] bool is_elf() const { return bytes().starts_with(ELFMAG); }
    /// Whether both files are for one kind of processor. The methods below assume this program's architecture.
    [[nodiscard]] bool same_architecture(const MappedElf& other) const;

    /// The sonames of the file's direct dependencies (DT_NEEDED).
    [[nodiscard]] std::vector<std::string_view> needed() const;
    /// The undefined symbols that are not weak.
    [[nodiscard]] std::vector<std::string_view> imports() const;
    /// With `SHT_DYNSYM`, the exported symbols; with `SHT_SYMTAB`, all defined symbols, unless the file was stripped.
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

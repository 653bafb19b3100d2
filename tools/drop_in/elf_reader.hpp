#pragma once

#include <link.h>

#include <initializer_list>
#include <span>

#include "drop_in/c_strings.hpp"

namespace weir::drop_in {

/// The string that an entry names in the dynamic section of an object that the loader has mapped.
const char* string_of(const link_map& object, const Elf64_Dyn& entry);
/// The string of the object's dynamic entry with this tag, or null.
const char* string_of(const link_map& object, Elf64_Sxword tag);
/// The object's DT_NEEDED name that led to `library`, or null.
const char* name_needed_by(const link_map& object, const link_map& library);
/// The first loaded object that needs `object`, or else the first of all. Null if `object` is the first of all.
const link_map* parent_of(const link_map& object);
/// The symbols in the object's hash table, which include all that the object defines.
std::span<const Elf64_Sym> symbols_of(const link_map& object);
const char* name_of(const link_map& object, const Elf64_Sym& symbol);
/// Whether a library defines MPI functions, as a profiler does, or a stub for MPI in a serial program.
bool defines_mpi(const link_map& library);

/// Reads an ELF file without mapping it, and without the C library. A missing or garbled file has no segments.
class ElfReader {
public:
    explicit ElfReader(const char* path);
    ElfReader(const ElfReader&) = delete;
    ElfReader& operator=(const ElfReader&) = delete;
    ~ElfReader();

    /// Whether the file is 64-bit ELF.
    [[nodiscard]] bool is_elf() const { return is_elf_; }
    [[nodiscard]] bool has_thread_local_storage() const;
    /// Reads the string of the first dynamic entry with this tag from the index `next` on, and moves `next` past it.
    bool read_string(Elf64_Sxword tag, std::size_t& next, Path& string);
    /// Whether a dynamic name that the file defines or needs contains one of these short texts.
    bool has_name_with(std::initializer_list<const char*> texts);
    /// Whether the last read-only segment, which holds the file's constants, contains this short text.
    [[nodiscard]] bool has_constant(const char* text) const;

private:
    template <class Record>
    bool read(Record& record, std::size_t offset) const;
    /// Finds the first segment of a type; with an `address`, the segment that holds the address.
    bool find_segment(Elf64_Word type, Elf64_Phdr& segment, Elf64_Addr address = 0) const;
    [[nodiscard]] bool range_contains(std::size_t offset, std::size_t size,
                                      std::initializer_list<const char*> texts) const;
    void read_dynamic_section();

    static constexpr std::size_t max_entries = 256;

    long file_;
    Elf64_Ehdr header_;
    bool is_elf_;
    bool has_read_entries_ = false;
    Elf64_Dyn entries_[max_entries];
    std::size_t entry_count_ = 0;
    std::size_t strings_at_ = 0;
    std::size_t strings_size_ = 0;
};

}  // namespace weir::drop_in

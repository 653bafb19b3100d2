#include "drop_in/elf_reader.hpp"

#include "drop_in/raw_syscall.hpp"

namespace weir::drop_in {
namespace {

const Elf64_Dyn* entry_of(const link_map& object, Elf64_Sxword tag) {
    for (const Elf64_Dyn* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry;
    }
    return nullptr;
}

/// The table that the entry with this tag points to, or null.
template <class Record>
const Record* table_of(const link_map& object, Elf64_Sxword tag) {
    const Elf64_Dyn* entry = entry_of(object, tag);
    if (entry == nullptr) return nullptr;
    // The loader adds the base to the addresses in a dynamic section, unless that is read-only.
    const Elf64_Addr address = entry->d_un.d_ptr;
    return reinterpret_cast<const Record*>(address + (address < object.l_addr ? object.l_addr : 0));
}

}  // namespace

const char* string_of(const link_map& object, const Elf64_Dyn& entry) {
    return table_of<char>(object, DT_STRTAB) + entry.d_un.d_val;
}

const char* string_of(const link_map& object, Elf64_Sxword tag) {
    const Elf64_Dyn* entry = entry_of(object, tag);
    return entry != nullptr ? string_of(object, *entry) : nullptr;
}

const char* name_needed_by(const link_map& object, const link_map& library) {
    for (const Elf64_Dyn* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag != DT_NEEDED) continue;
        if (const char* name = string_of(object, *entry); equal(base_name(name), base_name(library.l_name)))
            return name;
    }
    return nullptr;
}

const link_map* parent_of(const link_map& object) {
    const link_map* first = object.l_prev;
    while (first != nullptr && first->l_prev != nullptr) first = first->l_prev;
    for (const link_map* each = first; each != nullptr && each != &object; each = each->l_next) {
        if (name_needed_by(*each, object) != nullptr) return each;
    }
    return first;
}

std::span<const Elf64_Sym> symbols_of(const link_map& object) {
    const auto* symbols = table_of<Elf64_Sym>(object, DT_SYMTAB);
    if (const auto* hash = table_of<Elf64_Word>(object, DT_HASH)) return {symbols, hash[1]};
    const auto* hash = table_of<Elf64_Word>(object, DT_GNU_HASH);
    if (hash == nullptr) return {};
    // Four words and a Bloom filter precede the buckets. The chain that starts last ends with the last symbol.
    const std::span buckets(hash + 4 + std::size_t{2} * hash[2], hash[0]);
    const Elf64_Word* chains = buckets.data() + buckets.size();
    const Elf64_Word first = hash[1];
    Elf64_Word last = 0;
    for (const Elf64_Word start : buckets) last = start > last ? start : last;
    if (last == 0) return {};
    while ((chains[last - first] & 1) == 0) ++last;
    return {symbols + first, symbols + last + 1};
}

const char* name_of(const link_map& object, const Elf64_Sym& symbol) {
    return table_of<char>(object, DT_STRTAB) + symbol.st_name;
}

bool defines_mpi(const link_map& library) {
    for (const Elf64_Sym& symbol : symbols_of(library)) {
        if (symbol.st_shndx == SHN_UNDEF) continue;
        const char* name = name_of(library, symbol);
        if (skip_prefix(name, "MPI_") != nullptr || skip_prefix(name, "mpi_") != nullptr) return true;
    }
    return false;
}

template <class Record>
bool ElfReader::read(Record& record, std::size_t offset) const {
    return raw_syscall(SYS_pread64, file_, &record, sizeof record, offset) == sizeof record;
}

ElfReader::ElfReader(const char* path) : file_(open_to_read(path)) {
    is_elf_ = read(header_, 0) && skip_prefix(reinterpret_cast<const char*>(header_.e_ident), ELFMAG) != nullptr &&
              header_.e_ident[EI_CLASS] == ELFCLASS64;
}

ElfReader::~ElfReader() {
    if (file_ >= 0) raw_syscall(SYS_close, file_);
}

bool ElfReader::find_segment(Elf64_Word type, Elf64_Phdr& segment, Elf64_Addr address) const {
    constexpr int batch = 16;
    Elf64_Phdr segments[batch];
    for (int first = 0; is_elf_ && first < header_.e_phnum; first += batch) {
        const long bytes =
            raw_syscall(SYS_pread64, file_, +segments, sizeof segments, header_.e_phoff + first * sizeof segment);
        for (int index = 0; first + index < header_.e_phnum && index < bytes / long{sizeof segment}; ++index) {
            segment = segments[index];
            if (segment.p_type == type && (address == 0 || address - segment.p_vaddr < segment.p_filesz)) return true;
        }
    }
    return false;
}

bool ElfReader::has_thread_local_storage() const {
    Elf64_Phdr segment{};
    return find_segment(PT_TLS, segment);
}

void ElfReader::read_dynamic_section() {
    has_read_entries_ = true;
    Elf64_Phdr segment{};
    if (!find_segment(PT_DYNAMIC, segment)) return;
    const long bytes = raw_syscall(SYS_pread64, file_, +entries_, sizeof entries_, segment.p_offset);
    std::size_t count = 0;
    for (; static_cast<long>(count) < bytes / long{sizeof *entries_} && entries_[count].d_tag != DT_NULL; ++count) {
        const Elf64_Addr address = entries_[count].d_un.d_ptr;
        if (entries_[count].d_tag == DT_STRSZ) strings_size_ = entries_[count].d_un.d_val;
        if (entries_[count].d_tag == DT_STRTAB && find_segment(PT_LOAD, segment, address)) {
            strings_at_ = segment.p_offset + address - segment.p_vaddr;
        }
    }
    entry_count_ = strings_at_ != 0 ? count : 0;
}

bool ElfReader::read_string(Elf64_Sxword tag, std::size_t& next, Path& string) {
    if (!has_read_entries_) read_dynamic_section();
    while (next < entry_count_ && entries_[next].d_tag != tag) ++next;
    if (next == entry_count_) return false;
    char bytes[PATH_MAX];
    const long count = raw_syscall(SYS_pread64, file_, +bytes, sizeof bytes, strings_at_ + entries_[next++].d_un.d_val);
    string.clear().add(bytes, bytes + (count > 0 ? count : 0));
    return true;
}

bool ElfReader::has_name_with(std::initializer_list<const char*> texts) {
    if (!has_read_entries_) read_dynamic_section();
    return range_contains(strings_at_, strings_size_, texts);
}

bool ElfReader::has_constant(const char* text) const {
    Elf64_Phdr last{};
    Elf64_Phdr each{};
    for (int index = 0; is_elf_ && index < header_.e_phnum && read(each, header_.e_phoff + index * sizeof each);
         ++index) {
        if (each.p_type == PT_LOAD && (each.p_flags & PF_W) == 0) last = each;
    }
    return range_contains(last.p_offset, last.p_filesz, {text});
}

bool ElfReader::range_contains(std::size_t offset, std::size_t size, std::initializer_list<const char*> texts) const {
    constexpr std::size_t step = 4096;
    constexpr std::size_t overlap = 32;
    char block[step + overlap + 1];
    for (std::size_t done = 0; done < size; done += step) {
        const std::size_t wanted = size - done < step + overlap ? size - done : step + overlap;
        const long count = raw_syscall(SYS_pread64, file_, +block, wanted, offset + done);
        if (count <= 0) break;
        block[count] = '\0';
        for (const char* text : texts) {
            for (const char* start = block; start < block + count; ++start) {
                if (*start == *text && skip_prefix(start, text) != nullptr) return true;
            }
        }
    }
    return false;
}

}  // namespace weir::drop_in

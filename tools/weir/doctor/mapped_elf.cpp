#include "weir/doctor/mapped_elf.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "base/core/error.hpp"
#include "base/os/file_descriptor.hpp"

namespace weir::command {

MappedElf::MappedElf(std::string path) : path_(std::move(path)) {
    const FileDescriptor file(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat about {};
    if (!file.is_open() || fstat(file.number(), &about) != 0) {
        fail(ErrorClass::other, "cannot read {}: {}", path_, std::strerror(errno));
    }
    if (!S_ISREG(about.st_mode)) fail(ErrorClass::other, "{} is not a file", path_);
    if (about.st_size == 0) return;
    const void* start = mmap(nullptr, about.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (start == MAP_FAILED) fail_system(text("mapping {}", path_));
    mapping_ = {static_cast<const char*>(start), Unmap{static_cast<std::size_t>(about.st_size)}};
}

void MappedElf::Unmap::operator()(const char* start) const { munmap(const_cast<char*>(start), size); }

std::string_view MappedElf::part(std::size_t offset, std::size_t size) const {
    if (offset > bytes().size() || size > bytes().size() - offset)
        fail(ErrorClass::other, "{} is cut short or damaged", path_);
    return bytes().substr(offset, size);
}

template <class Record>
Record MappedElf::record_at(std::size_t offset) const {
    Record record;
    std::memcpy(&record, part(offset, sizeof record).data(), sizeof record);
    return record;
}

template <class Record, class Visit>
void MappedElf::for_each_record(unsigned section_type, const Visit& visit) const {
    const auto header = record_at<Elf64_Ehdr>(0);
    if (header.e_shnum == 0) fail(ErrorClass::other, "{} has no table of sections to tell what it needs", path_);
    const auto section_at = [&](std::size_t index) {
        return record_at<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    for (std::size_t index = 0; index < header.e_shnum; ++index) {
        const Elf64_Shdr section = section_at(index);
        if (section.sh_type != section_type) continue;
        const Elf64_Shdr strings = section_at(section.sh_link);
        const std::string_view names = part(strings.sh_offset, strings.sh_size);
        const auto name_at = [&](std::size_t offset) {
            const std::string_view rest = names.substr(std::min(offset, names.size()));
            return rest.substr(0, rest.find('\0'));
        };
        for (std::size_t each = 0; each < section.sh_size / sizeof(Record); ++each) {
            visit(record_at<Record>(section.sh_offset + each * sizeof(Record)), name_at);
        }
    }
}

bool MappedElf::same_architecture(const MappedElf& other) const {
    const auto own = record_at<Elf64_Ehdr>(0);
    const auto theirs = other.record_at<Elf64_Ehdr>(0);
    return own.e_ident[EI_CLASS] == theirs.e_ident[EI_CLASS] && own.e_machine == theirs.e_machine;
}

std::vector<std::string_view> MappedElf::needed() const {
    std::vector<std::string_view> sonames;
    for_each_record<Elf64_Dyn>(SHT_DYNAMIC, [&](const Elf64_Dyn& entry, const auto& name_at) {
        if (entry.d_tag == DT_NEEDED) sonames.push_back(name_at(entry.d_un.d_val));
    });
    return sonames;
}

std::vector<std::string_view> MappedElf::imports() const {
    std::vector<std::string_view> symbols;
    for_each_record<Elf64_Sym>(SHT_DYNSYM, [&](const Elf64_Sym& symbol, const auto& name_at) {
        if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
            symbols.push_back(name_at(symbol.st_name));
    });
    return symbols;
}

std::vector<std::string_view> MappedElf::definitions(unsigned table) const {
    std::vector<std::string_view> symbols;
    for_each_record<Elf64_Sym>(table, [&](const Elf64_Sym& symbol, const auto& name_at) {
        if (symbol.st_shndx != SHN_UNDEF) symbols.push_back(name_at(symbol.st_name));
    });
    return symbols;
}

}  // namespace weir::command

#include "mpiexec/control/serialize.hpp"

#include "base/core/text_fields.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {

void Serializer::write(int number) { packed.append(std::to_string(number)).push_back(' '); }

void Serializer::write(const std::string& bytes) {
    write(static_cast<int>(bytes.size()));
    packed += bytes;
}

void Serializer::write(const std::map<std::string, std::string>& table) {
    write(static_cast<int>(table.size()));
    for (const auto& [key, value] : table) {
        write(key);
        write(value);
    }
}

void Deserializer::read(int& number) {
    const std::size_t space = rest_.find(' ');
    const auto found = parse_number<int>(rest_.substr(0, space));
    require(found && space != std::string_view::npos);
    rest_.remove_prefix(space + 1);
    number = *found;
}

void Deserializer::read(std::string& bytes) {
    const std::size_t length = read_length();
    bytes = rest_.substr(0, length);
    rest_.remove_prefix(length);
}

void Deserializer::read(std::map<std::string, std::string>& table) {
    for (std::size_t left = read_length(); left > 0; --left) {
        std::string key;
        read(key);
        read(table[key]);
    }
}

void Deserializer::require(bool condition) {
    if (!condition) throw JobFailure{exit_failure, "an agent's message was garbled"};
}

std::size_t Deserializer::read_length() {
    int length = 0;
    read(length);
    require(length >= 0 && static_cast<std::size_t>(length) <= rest_.size());
    return length;
}

}  // namespace weir::mpiexec

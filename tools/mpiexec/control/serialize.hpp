#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

/// Turns records into bytes and back. A record lists its members in `fields()`, as std::tie does, and an
/// enumeration names its highest value `last`.
namespace weir::mpiexec {

class Serializer {
public:
    void write(int number);
    void write(const std::string& bytes);

    template <class Item>
    void write(const std::vector<Item>& items) {
        write(static_cast<int>(items.size()));
        for (const Item& item : items) write(item);
    }

    void write(const std::map<std::string, std::string>& table);

    template <class Record>
    void write(const Record& record) {
        if constexpr (std::is_class_v<Record>) {
            std::apply([&](const auto&... field) { (write(field), ...); }, const_cast<Record&>(record).fields());
        } else {
            write(static_cast<int>(record));
        }
    }

    std::string packed;
};

/// Throws a JobFailure for bytes that no Serializer made.
class Deserializer {
public:
    explicit Deserializer(std::string_view packed) : rest_(packed) {}

    void read(int& number);
    void read(std::string& bytes);

    template <class Item>
    void read(std::vector<Item>& items) {
        items.clear();
        for (std::size_t left = read_length(); left > 0; --left) read(items.emplace_back());
    }

    void read(std::map<std::string, std::string>& table);

    template <class Record>
    void read(Record& record) {
        if constexpr (std::is_class_v<Record>) {
            std::apply([&](auto&... field) { (read(field), ...); }, record.fields());
        } else {
            int number = 0;
            read(number);
            if constexpr (std::is_enum_v<Record>) {
                require(number >= 0 && number <= static_cast<int>(Record::last));
            } else {
                require(number == 0 || number == 1);
            }
            record = static_cast<Record>(number);
        }
    }

    void finish() const { require(rest_.empty()); }

private:
    static void require(bool condition);
    std::size_t read_length();

    std::string_view rest_;
};

template <class Record>
std::string serialize(const Record& record) {
    Serializer writer;
    writer.write(record);
    return std::move(writer.packed);
}

template <class Record>
Record deserialize(std::string_view packed) {
    Record record{};
    Deserializer reader(packed);
    reader.read(record);
    reader.finish();
    return record;
}

}  // namespace weir::mpiexec

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/file_descriptor.hpp"

namespace weir::comm {

/// A name service that keeps each name in a file, visible to every launch that sees the folder. A file counts only
/// while its publisher holds a lock on it, so the names of a killed process are free again.
class NameFolder {
public:
    explicit NameFolder(std::string path) : path_(std::move(path)) {}
    NameFolder(const NameFolder&) = delete;
    NameFolder& operator=(const NameFolder&) = delete;
    /// Removes the names that this process still publishes.
    ~NameFolder();

    /// These three behave like the Launcher's functions of the same names.
    [[nodiscard]] bool publish(std::string_view service, std::string_view port);
    [[nodiscard]] bool unpublish(std::string_view service);
    [[nodiscard]] std::optional<std::string> look_up(std::string_view service) const;

private:
    [[nodiscard]] std::string file_of(std::string_view service) const;

    std::string path_;
    std::map<std::string, FileDescriptor> locks_by_file_;
};

}  // namespace weir::comm

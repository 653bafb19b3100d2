#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/core/count.hpp"
#include "mpiexec/util/env_vars.hpp"
#include "mpiexec/util/string_list.hpp"

/// The text files that users hand to mpiexec. All of these throw a JobFailure for what they cannot understand.
namespace weir::mpiexec {

/// How many more bytes the files of one kind may hold. A line of one file can name another any number of times.
struct SizeQuota {
    static constexpr Count max_bytes = 16 * mib;
    Count left = max_bytes;
};

/// Hands over each line that is neither blank nor a comment, trimmed, and joined to the next if it ends in a backslash.
/// A JobFailure of `read` gets the file's name and the line's number.
void read_lines(const std::string& path, SizeQuota& quota, const std::function<void(std::string_view line)>& read);

/// Splits at blanks, with a shell's quotes, backslashes and comments. Nothing is expanded.
StringList split_words(std::string_view line);

/// Lines of NAME=VALUE, as in mpirun_rsh's -paramfile.
EnvVars read_variables(const std::string& path, SizeQuota& quota);

/// The full path of a file that the job is to write at its end. This leaves the file as it is.
std::string writable_path(const std::string& path);

}  // namespace weir::mpiexec

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/core/count.hpp"
#include "mpiexec/util/env_vars.hpp"
#include "mpiexec/util/string_list.hpp"

/// Readers of the text files that users hand to mpiexec. Each throws a JobFailure for malformed input.
namespace weir::mpiexec {

/// How many more bytes the files of one kind may hold together, since a -configfile can name any number of files.
struct SizeQuota {
    static constexpr Count max_bytes = 16 * mib;
    Count left = max_bytes;
};

/// Calls `read` with each line that is neither blank nor a comment, trimmed; a final backslash joins the next line.
/// A JobFailure that `read` throws gets the file's name and the line's number.
void read_lines(const std::string& path, SizeQuota& quota, const std::function<void(std::string_view line)>& read);

/// Splits at blanks, with a shell's quotes, backslashes and comments. Nothing is expanded.
StringList split_words(std::string_view line);

/// Reads lines of NAME=VALUE, as in mpirun_rsh's -paramfile.
EnvVars read_variables(const std::string& path, SizeQuota& quota);

/// The full path of a file that the job is to write at its end. Checks for write access, and changes no file.
std::string writable_path(const std::string& path);

}  // namespace weir::mpiexec

#include "mpiexec/options.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "bootstrap/pmi_line.hpp"
#include "mpiexec/failure.hpp"

namespace weir::mpiexec {
namespace {

constexpr const char* help_text =
    R"(Usage: mpiexec [FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...

Runs an MPI job on this host. Flags take one dash or two.

For one program:
  -n N, -np N        start N ranks (default: 1); they may outnumber the cores
  -env NAME VALUE    set an environment variable; NAME=VALUE works too
  -wdir FOLDER       start in this folder

For the whole job:
  -ppn N             ranks per host: the number of ranks where -n gives none
  -genv NAME VALUE   set an environment variable for every program
  -bind-to WHAT      bind ranks in turn to each hwthread, core, l1cache, l2cache,
                     l3cache, numa or socket (default: none)
  -grace SECONDS     how long ranks may take to end after Ctrl-C or SIGTERM (default: 3)
  -no-drop-in        leave programs that were linked to another MPI on that MPI
  -help, -version

The exit status is that of the first rank to fail, or 128 plus the signal that killed it.
)";

[[noreturn]] void fail_usage(std::string cause, std::string advice = "mpiexec --help") {
    throw Failure{status_usage, std::move(cause), std::move(advice)};
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column < row.size(); ++column) {
            const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

class Parser {
public:
    explicit Parser(std::span<char* const> words) : words_(words) {}

    Options parse() {
        do {
            options_.programs.emplace_back();
            while (!words_.empty() && words_[0][0] == '-' && !skip("--")) {
                read_flag();
                if (!options_.answer.empty()) return options_;
            }
            while (!words_.empty() && std::string_view(words_[0]) != ":") program().command.emplace_back(next());
            if (program().command.empty()) fail_usage("no program to run", "mpiexec -n 4 ./program, or mpiexec --help");
        } while (skip(":"));
        for (ProgramOptions& each : options_.programs) {
            if (each.ranks == 0) each.ranks = std::max(options_.ranks_per_host, 1);
        }
        return options_;
    }

private:
    struct Flag {
        std::string_view name;
        void (*read)(Parser&);
    };

    static std::span<const Flag> flags() {
        static const Flag all[] = {
            {"n", [](Parser& parser) { parser.program().ranks = parser.number(1); }},
            {"np", [](Parser& parser) { parser.program().ranks = parser.number(1); }},
            {"env", [](Parser& parser) { parser.read_variable(parser.program().variables); }},
            {"wdir", [](Parser& parser) { parser.program().directory = parser.value("a folder"); }},
            {"ppn", [](Parser& parser) { parser.options_.ranks_per_host = parser.number(1); }},
            {"genv", [](Parser& parser) { parser.read_variable(parser.options_.variables); }},
            {"bind-to", [](Parser& parser) { parser.options_.bind_to = parser.value("what to bind to"); }},
            {"grace", [](Parser& parser) { parser.options_.grace = std::chrono::seconds(parser.number(0)); }},
            {"no-drop-in", [](Parser& parser) { parser.options_.drop_in = false; }},
            {"h", [](Parser& parser) { parser.options_.answer = help_text; }},
            {"help", [](Parser& parser) { parser.options_.answer = help_text; }},
            {"version", [](Parser& parser) { parser.options_.answer = "mpiexec (Weir) " WEIR_VERSION "\n"; }},
        };
        return all;
    }

    ProgramOptions& program() { return options_.programs.back(); }

    std::string_view next() { return std::exchange(words_, words_.subspan(1)).front(); }

    bool skip(std::string_view word) { return !words_.empty() && words_[0] == word && next() == word; }

    void read_flag() {
        flag_ = next();
        if (const std::size_t equals = flag_.find('='); equals != std::string_view::npos) {
            attached_value_ = flag_.substr(equals + 1);
            flag_ = flag_.substr(0, equals);
        }
        const std::string_view name = flag_.substr(flag_.starts_with("--") ? 2 : 1);
        const Flag& nearest = *std::min_element(flags().begin(), flags().end(), [&](const Flag& a, const Flag& b) {
            return edit_distance(name, a.name) < edit_distance(name, b.name);
        });
        if (nearest.name != name) {
            const bool resembles = 2 * edit_distance(name, nearest.name) <= name.size();
            fail_usage(text("unknown flag {}", flag_),
                       (resembles ? text("-{}, or ", nearest.name) : "") + "mpiexec --help for the list");
        }
        nearest.read(*this);
        if (attached_value_) fail_usage(text("{} takes no value", flag_));
    }

    std::string_view value(std::string_view what) {
        if (attached_value_) return *std::exchange(attached_value_, std::nullopt);
        if (words_.empty()) fail_usage(text("{} needs {}", flag_, what));
        return next();
    }

    int number(int least) {
        const std::string_view word = value("a number");
        const auto number = bootstrap::whole_number(word);
        if (!number || *number < least) {
            fail_usage(text("{} needs a whole number of {} or more, not \"{}\"", flag_, least, word));
        }
        return *number;
    }

    void read_variable(Variables& variables) {
        const std::string_view word = value("a name and a value");
        const std::string name(word.substr(0, word.find('=')));
        if (name.empty()) fail_usage(text("{} needs the name of a variable, not \"{}\"", flag_, word));
        variables[name] = name.size() < word.size() ? word.substr(name.size() + 1) : value("a value after the name");
    }

    std::span<char* const> words_;
    Options options_;
    std::string_view flag_;
    /// What follows "=" in the flag that is being read.
    std::optional<std::string_view> attached_value_;
};

}  // namespace

Options parse_options(std::span<char* const> words) { return Parser(words).parse(); }

}  // namespace weir::mpiexec

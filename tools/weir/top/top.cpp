#include "weir/top/top.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/core/text_fields.hpp"
#include "introspection/rank_lines.hpp"
#include "weir/output.hpp"
#include "weir/top/running_jobs.hpp"

namespace weir::command {
namespace {

using State = introspection::RankActivity::State;

constexpr int top_json_version = 1;
/// How long a rank that sleeps in a young wait takes to notice the observer.
constexpr os::Nanoseconds first_frame_delay = 250 * os::millisecond;
/// Enough for one to wake from any wait, and to read its debug information.
constexpr os::Nanoseconds call_site_timeout = 10 * os::second;

const char* state_name(State state) {
    constexpr std::array names{"computing", "in MPI", "waiting", "polling"};
    return names.at(static_cast<std::size_t>(state));
}

bool waits(const RunningRank& rank) { return rank.standing.state >= State::waiting; }

Json rank_json(const RunningRank& rank, os::Nanoseconds now) {
    const auto& [process, facts, standing] = rank;
    const auto words = [](const std::string& any) { return any.empty() ? Json() : Json(any); };
    const auto age = [&](os::Nanoseconds since) {
        return since == 0 ? Json() : Json(static_cast<double>(std::max<Count>(0, now - since)) / os::second);
    };
    return {{"rank", facts.rank},
            {"pid", process},
            {"state", state_name(standing.state)},
            {"call", words(standing.call)},
            {"seconds", age(standing.since)},
            {"waits_for", waits(rank) && facts.partner >= 0 ? Json(facts.partner) : Json()},
            {"detail", words(standing.awaited)},
            {"place", words(standing.call_site)},
            {"unexpected_messages", facts.unexpected_messages},
            {"posted_receives", facts.posted_receives},
            {"backlogged_sends", facts.backlogged_sends},
            {"budget_used", facts.budget_used},
            {"budget", facts.budget},
            {"age_of_counts", age(facts.counters_time)}};
}

Json top_json(const std::vector<RunningJob>& jobs) {
    const os::Nanoseconds now = os::now();
    Json list = Json::array();
    for (const RunningJob& job : jobs) {
        Json ranks = Json::array();
        for (const RunningRank& rank : job.ranks) ranks.push_back(rank_json(rank, now));
        list.push_back(
            {{"id", job.id}, {"program", job.program}, {"size", job.ranks[0].facts.ranks}, {"ranks", ranks}});
    }
    return {{"format", "weir-top"}, {"version", top_json_version}, {"host", os::host_name()}, {"jobs", list}};
}

/// `watched_since` bounds the time of a state that is older than the observer.
std::string job_text(const RunningJob& job, os::Nanoseconds watched_since) {
    const os::Nanoseconds now = os::now();
    const introspection::RankSnapshot& first = job.ranks[0].facts;
    std::map<State, std::vector<int>> by_state;
    std::vector<Row> rows{{"RANK", "PID", "STATE", "CALL", "FOR", "UNEXP", "POSTED", "BACKLOG", "BUDGET", "WAITS"}};
    for (const auto& [process, facts, standing] : job.ranks) {
        by_state[standing.state].push_back(facts.rank);
        const bool is_past = standing.state == State::outside && !standing.call.empty();
        rows.push_back(
            {std::to_string(facts.rank), std::to_string(process), state_name(standing.state),
             is_past ? "after " + standing.call : standing.call,
             standing.since != 0 ? introspection::time_text(std::max<Count>(0, now - standing.since))
                                 : ">" + introspection::time_text(now - std::max(watched_since, facts.started)),
             std::to_string(facts.unexpected_messages), std::to_string(facts.posted_receives),
             std::to_string(facts.backlogged_sends),
             text("{} of {}", size_text(facts.budget_used), size_text(facts.budget)),
             standing.call_site.empty() ? standing.awaited : text("{}, at {}", standing.awaited, standing.call_site)});
    }
    std::vector<std::string> states;
    states.reserve(by_state.size());
    for (const auto& [state, ranks] : by_state)
        states.push_back(text("{}: {}", state_name(state), introspection::ranks_text(ranks)));
    return text("job {}: {}, up for {}, with {} of its {} ranks on {}\n{}\n{}", job.id, job.program,
                introspection::time_text(now - first.started), job.ranks.size(), first.ranks, os::host_name(),
                joined(states, "; "), table_text(rows));
}

/// Draws over the last frame what fits the terminal.
std::string fit_to_terminal(std::string_view lines) {
    winsize screen{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_row < 3) return std::string(lines) + '\n';
    // Lines do not wrap meanwhile.
    std::string frame = "\x1b[H\x1b[?7l";
    for (int row = 2; row < screen.ws_row && !lines.empty(); ++row)
        frame += text("\x1b[K{}\n", take_field(lines, '\n'));
    if (!lines.empty())
        frame += text("\x1b[K({} more lines; --once prints all)\n", std::count(lines.begin(), lines.end(), '\n'));
    return frame + "\x1b[J\x1b[?7h";
}

void print_frame(const std::vector<RunningJob>& jobs, const TopOptions& options, os::Nanoseconds watched_since) {
    if (options.json) return print(top_json(jobs).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
    std::string lines;
    for (const RunningJob& job : jobs) lines += (lines.empty() ? "" : "\n") + job_text(job, watched_since);
    print(options.once ? lines : fit_to_terminal(lines));
}

void wait_for_call_sites(RunningJobs& running) {
    const auto lacks_one = [](const RunningJob& job) {
        return std::ranges::any_of(job.ranks,
                                   [](const auto& rank) { return waits(rank) && rank.standing.call_site.empty(); });
    };
    const os::Nanoseconds end = os::now() + call_site_timeout;
    while (std::ranges::any_of(running.snapshot(), lacks_one) && os::now() < end) {
        running.observe(os::second, true);
        os::sleep_for(first_frame_delay);
    }
}

}  // namespace

int show_top(const TopOptions& options) {
    const auto interval = static_cast<os::Nanoseconds>(options.interval * os::second);
    const os::Nanoseconds started = os::now();
    RunningJobs running(options.job);
    for (bool first = true;; first = false) {
        const os::Nanoseconds pause = first ? first_frame_delay : interval;
        running.observe(pause + os::second, options.call_sites);
        if (running.snapshot().empty()) {
            if (!first) return EXIT_SUCCESS;
            if (options.json) print_frame({}, options, started);
            throw Error(ErrorClass::other,
                        text("no job of yours{} has a rank on {}",
                             options.job.empty() ? "" : text(" named \"{}\"", printable(options.job)), os::host_name()),
                        "run it as the job's owner, on a host of the job, once the ranks have passed MPI_Init");
        }
        os::sleep_for(pause);
        if (first && options.call_sites) wait_for_call_sites(running);
        // Ranks that have ended meanwhile drop out.
        running.observe(os::second, options.call_sites);
        print_frame(running.snapshot(), options, started);
        if (options.once || std::fflush(stdout) != 0) return EXIT_SUCCESS;
    }
}

}  // namespace weir::command

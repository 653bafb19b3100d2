#include "mpiexec/pmi_server.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <chrono>

#include "base/text.hpp"
#include "bootstrap/pmi_line.hpp"

namespace weir::mpiexec {

using bootstrap::pmi_field;
using bootstrap::pmi_number;

namespace {

std::string field_or_empty(std::string_view line, std::string_view name) {
    return std::string(pmi_field(line, name).value_or(""));
}

Failure not_understood(int rank, std::string_view request) {
    std::string shown(request.substr(0, 60));
    std::replace_if(
        shown.begin(), shown.end(), [](unsigned char letter) { return std::isprint(letter) == 0; }, '?');
    return {status_failed, text("rank {} sent a PMI request that mpiexec does not serve: \"{}\"", rank, shown)};
}

}  // namespace

PmiServer::PmiServer(const Job& job, Reply reply)
    : job_(job),
      reply_(std::move(reply)),
      // MPICH names its shared memory after this, so it must differ between jobs.
      store_name_(text("weir_{}_{}", getpid(), std::chrono::steady_clock::now().time_since_epoch().count())),
      store_{{"PMI_process_mapping", text("(vector,(0,1,{}))", job.size())}},
      stages_(job.size(), Stage::started) {}

std::optional<Failure> PmiServer::serve(int rank, std::string_view request) {
    const std::string_view command = pmi_field(request, "cmd").value_or("");
    if (command == "abort") {
        const int code = pmi_number(request, "exitcode").value_or(status_failed);
        return Failure{bootstrap::abort_status(code), text("rank {} aborted the job with code {}", rank, code)};
    }
    if (command == "init" && stages_.at(rank) != Stage::started && !has_finalized(rank)) {
        return Failure{status_failed,
                       text("a second process called MPI_Init as rank {} before the first had finalized", rank),
                       "start one MPI program at a time in each rank's script"};
    }
    if (stages_.at(rank) == Stage::in_barrier) return not_understood(rank, request);
    if (command == "barrier_in") {
        enter_barrier(rank);
        return barrier_that_cannot_end();
    }
    std::string line = answer(rank, command, request);
    if (line.empty()) return not_understood(rank, request);
    reply_(rank, std::move(line));
    return std::nullopt;
}

std::string PmiServer::answer(int rank, std::string_view command, std::string_view request) {
    if (command == "init") {
        stages_[rank] = Stage::initialized;
        return text("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc={}",
                    pmi_number(request, "pmi_version") == 1 ? 0 : -1);
    }
    if (command == "finalize") {
        stages_[rank] = Stage::finalized;
        return "cmd=finalize_ack rc=0";
    }
    if (command == "get_maxes") {
        return text("cmd=maxes rc=0 kvsname_max=256 keylen_max={} vallen_max={}", bootstrap::pmi_key_limit,
                    bootstrap::pmi_value_limit);
    }
    if (command == "get_appnum") return text("cmd=appnum rc=0 appnum={}", job_.program_number(rank));
    if (command == "get_universe_size") return text("cmd=universe_size rc=0 size={}", job_.size());
    if (command == "get_my_kvsname") return text("cmd=my_kvsname rc=0 kvsname={}", store_name_);
    if (command == "put") {
        store_[field_or_empty(request, "key")] = field_or_empty(request, "value");
        return "cmd=put_result rc=0 msg=success";
    }
    if (command == "get") {
        const auto found = store_.find(field_or_empty(request, "key"));
        if (found == store_.end()) return "cmd=get_result rc=-1 msg=key_not_found value=unknown";
        return text("cmd=get_result rc=0 msg=success value={}", found->second);
    }
    return answer_about_names(command, request);
}

std::string PmiServer::answer_about_names(std::string_view command, std::string_view request) {
    const std::string service = field_or_empty(request, "service");
    const auto outcome = [](bool done, const char* why_not) {
        return done ? std::string("info=ok rc=0 msg=success") : text("info=ok rc=1 msg={}", why_not);
    };
    if (command == "publish_name") {
        const bool added = ports_by_service_.emplace(service, field_or_empty(request, "port")).second;
        return "cmd=publish_result " + outcome(added, "service_already_published");
    }
    if (command == "unpublish_name") {
        return "cmd=unpublish_result " + outcome(ports_by_service_.erase(service) > 0, "service_not_found");
    }
    if (command == "lookup_name") {
        const auto found = ports_by_service_.find(service);
        const bool known = found != ports_by_service_.end();
        return text("cmd=lookup_result {}{}", known ? text("port={} ", found->second) : "",
                    outcome(known, "service_not_found"));
    }
    return "";
}

void PmiServer::enter_barrier(int rank) {
    stages_[rank] = Stage::in_barrier;
    if (++in_barrier_ < job_.size()) return;
    in_barrier_ = 0;
    for (int each = 0; each < job_.size(); ++each) {
        stages_[each] = Stage::initialized;
        reply_(each, "cmd=barrier_out rc=0");
    }
}

std::optional<Failure> PmiServer::note_exit(int rank) {
    if (stages_.at(rank) != Stage::started && !has_finalized(rank)) {
        return Failure{status_failed, text("rank {} exited without calling MPI_Finalize", rank),
                       "call MPI_Finalize on every rank, or MPI_Abort to end the job early"};
    }
    if (!first_to_exit_) first_to_exit_ = rank;
    return barrier_that_cannot_end();
}

std::optional<Failure> PmiServer::barrier_that_cannot_end() const {
    if (in_barrier_ == 0 || !first_to_exit_) return std::nullopt;
    return Failure{status_failed,
                   text("rank {} exited {}, and other ranks wait for it in MPI_Init", *first_to_exit_,
                        has_finalized(*first_to_exit_) ? "after its last MPI program" : "without calling MPI_Init"),
                   "have every rank of the job call MPI_Init"};
}

}  // namespace weir::mpiexec

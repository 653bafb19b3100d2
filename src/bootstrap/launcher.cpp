#include "bootstrap/launcher.hpp"

#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/error.hpp"
#include "bootstrap/pmi_client.hpp"
#include "bootstrap/pmi_line.hpp"
#include "bootstrap/pmi_socket.hpp"

namespace weir::bootstrap {
namespace {

class Singleton final : public Launcher {
public:
    [[nodiscard]] int rank() const override { return 0; }
    [[nodiscard]] int size() const override { return 1; }
    [[nodiscard]] int application_number() override { return 0; }
    [[nodiscard]] int universe_size() override { return 1; }

    void put(std::string_view key, std::string_view value) override { values_[std::string(key)] = value; }
    void fence() override {}
    [[nodiscard]] std::string get(std::string_view key) override {
        const auto found = values_.find(key);
        if (found == values_.end()) fail(ErrorClass::intern, "nothing was published as \"{}\"", key);
        return found->second;
    }

    void finish() override {}
    [[noreturn]] void abort(int status) noexcept override {
        std::fflush(stdout);
        std::fflush(stderr);
        _exit(abort_status(status));
    }

private:
    std::map<std::string, std::string, std::less<>> values_;
};

/// A variable by which a launcher shows that it started several ranks.
struct SignOfRanks {
    const char* name;
    int value_when_alone;
    const char* advice;
};

// A batch script has SLURM_NTASKS too, yet is one process. Only what srun starts has the step's count.
constexpr SignOfRanks signs_of_ranks[] = {
    {"PMI_SIZE", 1, "let PMI_FD or PMI_PORT reach the program as the launcher set it"},
    {"OMPI_COMM_WORLD_SIZE", 1, "start it with Weir's mpiexec, not Open MPI's"},
    {"SLURM_STEP_NUM_TASKS", 1, "start it with srun --mpi=pmi2, or with Weir's mpiexec"},
    {"MV2_COMM_WORLD_SIZE", 1, "start it with Weir's mpiexec"},
    {"PMIX_RANK", 0, "start it with Weir's mpiexec"},
};

/// Each rank would otherwise do the whole job alone, and write over the others' results.
void refuse_to_be_one_of_many() {
    for (const SignOfRanks& sign : signs_of_ranks) {
        const int value = whole_number(variable(sign.name)).value_or(0);
        if (value <= sign.value_when_alone) continue;
        throw Error(ErrorClass::other,
                    text("a launcher started several ranks ({}={}), but offers them no PMI-1 connection to meet by",
                         sign.name, value),
                    text("{}; to run one rank alone, unset {}", sign.advice, sign.name));
    }
}

}  // namespace

std::unique_ptr<Launcher> connect() {
    const PmiOffer offer = take_pmi_offer();
    if (offer.socket >= 0) return std::make_unique<PmiClient>(offer);
    if (offer.kind == PmiOffer::Kind::none) refuse_to_be_one_of_many();
    return std::make_unique<Singleton>();
}

}  // namespace weir::bootstrap

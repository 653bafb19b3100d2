#pragma once

#include <string>
#include <string_view>

#include "bootstrap/launcher.hpp"
#include "bootstrap/pmi_socket.hpp"

namespace weir::bootstrap {

/// A rank's side of PMI-1, which Weir's mpiexec, Hydra and `srun --mpi=pmi2` speak.
/// It asks only for what is needed, and one thing at a time, since not every launcher reads ahead.
/// The socket stays open until the process ends: launchers take its closing for a death.
class PmiClient final : public Launcher {
public:
    explicit PmiClient(PmiOffer offer);

    [[nodiscard]] int rank() const override { return rank_; }
    [[nodiscard]] int size() const override { return size_; }
    [[nodiscard]] int application_number() override;
    [[nodiscard]] int universe_size() override;

    void put(std::string_view key, std::string_view value) override;
    void fence() override;
    [[nodiscard]] std::string get(std::string_view key) override;

    void finish() override;
    [[noreturn]] void abort(int status) noexcept override;

private:
    void learn_place_from_launcher();
    const std::string& store_name();

    /// Sends a request, and returns the reply, which must be the command `expected` and report success.
    std::string ask(const std::string& request, std::string_view expected);
    [[nodiscard]] bool send_all(std::string_view bytes) const noexcept;
    std::string receive_line();

    int socket_;
    int rank_ = -1;
    int size_ = -1;
    std::string store_name_;
    std::string received_;
};

}  // namespace weir::bootstrap

#pragma once

#include <memory>

#include "random/files/handle.hpp"

namespace model::files {

/// A random program on one file, which keeps the standard's rules of consistency. Each rank has the file open over the
/// world, over half of it, by itself, and with a plain descriptor. All ranks keep the same model of its bytes.
class Program {
public:
    /// With `direct`, the plain descriptor bypasses the cache, as it must where writers share pages over NFS.
    Program(Seed seed, std::string path, bool direct);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program();

    void run();

private:
    void open();
    void close();
    void settle();
    void check_whole_file();

    void write_apart();
    void write_in_atomic_mode();
    void write_while_others_close();
    void append_records();
    void change_size();

    [[nodiscard]] std::vector<Runs> assign_runs(int owners);
    [[nodiscard]] Bytes note_write(const Runs& runs);
    void write_plainly(const Runs& runs, const Bytes& data) const;
    [[nodiscard]] Form any_form();
    [[nodiscard]] Handle& world() const { return *handles_[0]; }

    Rng rng_;
    std::string path_;
    bool direct_;
    int rank_ = 0;
    int ranks_ = 0;
    MPI_Comm half_ = MPI_COMM_NULL;
    /// Under MPI_MODE_UNIQUE_OPEN there is only the first handle, and no descriptor.
    std::vector<std::unique_ptr<Handle>> handles_;
    int descriptor_ = -1;
    Bytes contents_;
};

}  // namespace model::files

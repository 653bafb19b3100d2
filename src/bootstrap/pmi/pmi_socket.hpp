#pragma once

/// Finds the connection that a launcher offers to this process, and keeps it from the process's children.
namespace weir::bootstrap {

struct PmiConnection {
    enum class Kind {
        none,       ///< No launcher offers PMI.
        taken,      ///< The offer was to a rank that has since started this process.
        inherited,  ///< PMI_FD: the environment gives the rank and the size.
        connected,  ///< PMI_PORT: the launcher gives them, in answer to PMI_ID.
        own,        ///< To an mpiexec that this process started, as rank 0 of 1.
    };
    Kind kind = Kind::none;
    int socket = -1;
};

PmiConnection open_pmi_connection();

}  // namespace weir::bootstrap

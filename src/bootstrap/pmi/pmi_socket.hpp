#pragma once

/// This process's PMI-1 socket, and where the socket came from.
namespace weir::bootstrap {

struct PmiConnection {
    enum class Kind {
        none,       ///< No launcher offers PMI.
        taken,      ///< The connection belongs to a rank that started this process.
        inherited,  ///< PMI_FD: the environment gives the rank and the size.
        connected,  ///< PMI_PORT: the launcher gives the rank and the size, in answer to PMI_ID.
        own,        ///< To an mpiexec that this process started, as rank 0 of 1.
    };
    Kind kind = Kind::none;
    int socket = -1;
};

/// Opens this process's PMI-1 connection, and keeps the process's children from using it.
PmiConnection open_pmi_connection();

}  // namespace weir::bootstrap

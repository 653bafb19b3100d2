"""What the two C ABIs differ in, besides the values of their constants."""

from dataclasses import dataclass, replace

HANDLES = ("Comm", "Datatype", "Errhandler", "Group", "Info", "Message", "Op", "Request", "Session", "Win")
TOOL_HANDLES = ("enum", "cvar_handle", "pvar_handle", "pvar_session", "event_registration", "event_instance")
OWN_STATUS_FIELDS = {"MPI_internal[5]": "count_lo, count_hi_and_cancelled, unused[3]"}


@dataclass(frozen=True)
class Abi:
    name: str  # as MPI_Get_library_version says it
    column: int  # in constants.txt
    handle_type: str
    tool_handle_type: str
    file_type: str
    count_type: str
    status_fields: tuple[str, ...]
    fortran_key_offset: int
    dup_function: str
    declarations: tuple[str, ...]

    def inside(self) -> "Abi":
        """This ABI as the library's own sources see it, where a handle that is a pointer becomes a long."""
        return replace(
            self,
            handle_type="int" if self.handle_type == "int" else "long",
            file_type="long",
            count_type="long long",
            status_fields=tuple(OWN_STATUS_FIELDS.get(field, field) for field in self.status_fields),
            declarations=(*self.declarations, f'#define WEIR_ABI_NAME "{self.name}"'),
        )


MPICH = Abi(
    name="MPICH's ABI",
    column=0,
    handle_type="int",
    tool_handle_type="struct MPIR_T_{}_s *",
    file_type="struct ADIOI_FileD *",
    count_type="long long",
    status_fields=("count_lo", "count_hi_and_cancelled", "MPI_SOURCE", "MPI_TAG", "MPI_ERROR"),
    fortran_key_offset=1,
    dup_function="MPIR_Dup_fn",
    declarations=(
        "extern int *const MPI_UNWEIGHTED;",
        "extern int *const MPI_WEIGHTS_EMPTY;",
        "extern MPI_Fint *MPI_F_STATUS_IGNORE;",
        "extern MPI_Fint *MPI_F_STATUSES_IGNORE;",
        "extern MPI_F08_status *MPI_F08_STATUS_IGNORE;",
        "extern MPI_F08_status *MPI_F08_STATUSES_IGNORE;",
        "extern struct MPIR_T_pvar_handle_s *const MPI_T_PVAR_ALL_HANDLES;",
        "MPI_Copy_function MPIR_Dup_fn;",
    ),
)

STANDARD = Abi(
    name="the standard ABI",
    column=1,
    handle_type="struct MPI_ABI_{} *",
    tool_handle_type="struct MPI_ABI_T_{} *",
    file_type="struct MPI_ABI_File *",
    count_type="long",
    status_fields=("MPI_SOURCE", "MPI_TAG", "MPI_ERROR", "MPI_internal[5]"),
    fortran_key_offset=0,
    dup_function="1",
    declarations=(
        "#define MPI_ABI_VERSION 1",
        "#define MPI_ABI_SUBVERSION 0",
        "#define MPI_UNWEIGHTED ((int *)10)",
        "#define MPI_WEIGHTS_EMPTY ((int *)11)",
        "#define MPI_T_PVAR_ALL_HANDLES ((MPI_T_pvar_handle)1)",
    ),
)

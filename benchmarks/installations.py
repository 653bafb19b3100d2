"""Finds the MPIs on this machine, and says how each builds and starts a program."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Habits:
    """What a family of MPIs must be told, to run with its defaults on one host."""

    always: tuple[str, ...] = ()
    to_bind: tuple[str, ...] = ("-bind-to", "core")
    to_crowd: tuple[str, ...] = ()
    over_tcp: tuple[str, ...] = ()


# Keyed by a word in the output of `mpiexec --version`.
OPEN_MPI = Habits(
    ("--allow-run-as-root",),
    ("--bind-to", "core"),
    ("--oversubscribe",),
    ("OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo"),
)
FAMILIES = {
    "Weir": Habits(over_tcp=("WEIR_SHM=off",)),
    "Intel": Habits(to_bind=(), over_tcp=("I_MPI_FABRICS=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo")),
    "HYDRA": Habits(over_tcp=("MPIR_CVAR_NOLOCAL=1", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo")),
    "Open MPI": OPEN_MPI,
    "OpenRTE": OPEN_MPI,
}


@dataclass(frozen=True)
class Installation:
    name: str
    compiler: tuple[str, ...]
    libraries: tuple[str, ...]
    mpiexec: str
    habits: Habits
    environment: tuple[str, ...] = ()

    def build(self, sources: list[Path], program: Path) -> None:
        words = [*self.compiler, "-O2", "-pthread", *map(str, sources), "-o", str(program), *self.libraries]
        subprocess.run(words, check=True)

    def launcher(self, ranks: int, tcp: bool, bound: bool) -> list[str]:
        placing = self.habits.to_crowd if ranks > CORES else self.habits.to_bind if bound else ()
        settings = [*self.environment, *(self.habits.over_tcp if tcp else ())]
        return ["env", *settings, self.mpiexec, *self.habits.always, *placing, "-n", str(ranks)]


def family_of(mpiexec: str) -> str:
    version = subprocess.run([mpiexec, "--version"], capture_output=True, text=True, check=False).stdout
    family = next((word for word in FAMILIES if word in version), None)
    if family is None:
        raise ValueError(f"{mpiexec} is not the launcher of Weir, MPICH, MVAPICH, Intel MPI or Open MPI")
    return family


def in_prefix(name: str, prefix: Path, mpich_headers: Path) -> Installation:
    """Intel's runtime comes with no header, and has MPICH's binary interface."""
    mpiexec, lib = prefix / "bin/mpiexec", prefix / "lib"
    if not mpiexec.exists():
        raise ValueError(f"{prefix} is no prefix of an MPI: it has no bin/mpiexec")
    family = family_of(str(mpiexec))
    headers = prefix / "include" if (prefix / "include/mpi.h").exists() else mpich_headers
    intel = (f"I_MPI_ROOT={prefix}", f"FI_PROVIDER_PATH={lib}", f"LD_LIBRARY_PATH={lib}")
    libraries = (f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmpi")
    environment = intel if family == "Intel" else ()
    return Installation(name, ("cc", f"-I{headers}"), libraries, str(mpiexec), FAMILIES[family], environment)


def of_the_system(mpich_headers: Path) -> list[Installation]:
    """Finds Debian's and Ubuntu's MPIs, and an Intel MPI whose vars.sh was sourced."""
    found = [
        Installation(name, (f"mpicc.{suffix}",), (), f"mpiexec.{suffix}", FAMILIES[family_of(f"mpiexec.{suffix}")])
        for name, suffix in (("MPICH", "mpich"), ("Open MPI", "openmpi"))
        if shutil.which(f"mpicc.{suffix}") and shutil.which(f"mpiexec.{suffix}")
        if Path(f"/usr/lib/{os.uname().machine}-linux-gnu/{suffix}/include").exists()
    ]
    if root := os.environ.get("I_MPI_ROOT"):
        found.append(in_prefix("Intel MPI", Path(root), mpich_headers))
    return found

! Every rank reads one file into a large array, so the Fortran runtime needs most of what `ulimit -v` leaves.
program read_file
    implicit none
    include 'mpif.h'
    integer, parameter :: stored = 1000000, kept = 16 * stored
    double precision, allocatable :: values(:)
    double precision :: total
    integer :: rank, ranks, unit, i, ierror

    call mpi_init(ierror)
    call mpi_comm_rank(mpi_comm_world, rank, ierror)
    call mpi_comm_size(mpi_comm_world, ranks, ierror)
    if (rank == 0) then
        open (newunit=unit, file='values', form='unformatted', action='write')
        write (unit) (dble(i), i=1, stored)
        close (unit)
    end if
    call mpi_barrier(mpi_comm_world, ierror)

    allocate (values(kept))
    open (newunit=unit, file='values', form='unformatted', action='read')
    read (unit) values(1:stored)
    close (unit)
    total = sum(values(rank + 1:stored:ranks))
    call mpi_allreduce(mpi_in_place, total, 1, mpi_double_precision, mpi_sum, mpi_comm_world, ierror)
    if (abs(total - 0.5d0 * stored * (stored + 1)) > 0.5d0) call mpi_abort(mpi_comm_world, 99, ierror)
    call mpi_finalize(ierror)
    if (rank == 0) print '(a)', 'finished'
end program

! A program for every binding and every flag that promotes kinds. MPI gets integers of the kind INTEGER_KIND.
program promoted
#if defined(USE_MPI)
  use mpi
#elif defined(USE_MPI_F08)
  use mpi_f08
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#elif defined(MPIF_KIND4_H)
  include 'mpif-kind4.h'
#endif
  ! mpif.h must not declare or use these names.
  integer :: kind, digits
  integer(INTEGER_KIND) :: ierror, ranks, one, info, n
  real :: before, after, tick
  character(len=MPI_MAX_INFO_KEY) :: key
  character(len=MPI_MAX_INFO_KEY + 1) :: stored
#ifdef USE_MPI_F08
  type(MPI_Info) :: hints
#define info hints
#endif

  ierror = -1
  ranks = -1
  one = 1
  call MPI_Init(ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  if (ierror /= MPI_SUCCESS .or. ranks /= 2) stop 1
  call MPI_Allreduce(MPI_IN_PLACE, ranks, one, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  if (ranks /= 4) stop 2

  ! Each variable is as long as MPI's types say, whatever the flags make of a default REAL.
  call add_reals()

  tick = MPI_Wtick()
  before = MPI_Wtime()
  do kind = 1, 1000000000
    after = PMPI_Wtime()
    if (.not. after == before) exit
  end do
  if (.not. (tick > 0 .and. tick < 0.1 .and. before > 0 .and. after > before .and. after < before + 100)) stop 3

  key = repeat('k', len(key))
  stored = repeat('#', len(stored))
  n = 0
  call MPI_Info_create(info, ierror)
  call MPI_Info_set(info, key, 'value', ierror)
  call MPI_Info_get_nthkey(info, n, stored(:len(key)), ierror)
  if (stored /= key // '#') stop 4
  call MPI_Info_free(info, ierror)
  call MPI_Finalize(ierror)

contains

  subroutine add_reals()
    real(4) :: narrow(2)
    real(8) :: wide(2)
    narrow = 1.5
    wide = 2.5
    if (storage_size(narrow) == 32) then
      call MPI_Allreduce(MPI_IN_PLACE, narrow, one, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror)
      if (any(narrow /= [3.0, 1.5])) stop 5
    end if
    if (storage_size(wide) == 64) then
      call MPI_Allreduce(MPI_IN_PLACE, wide, one, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror)
      if (any(wide /= [5.0, 2.5])) stop 6
    end if
  end subroutine
end program

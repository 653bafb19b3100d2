! A first program, in fixed form.
      program hello
      implicit none
      include 'mpif.h'
      integer rank, ranks, ierror
      call mpi_init(ierror)
      call mpi_comm_rank(mpi_comm_world, rank, ierror)
      call mpi_comm_size(mpi_comm_world, ranks, ierror)
      call mpi_barrier(mpi_comm_world, ierror)
      call mpi_finalize(ierror)
      print '(a,i0,a,i0)', 'hello from ', rank, ' of ', ranks
      if (rank .eq. 0) print '(a)', 'finished'
      end

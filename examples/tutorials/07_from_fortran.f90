! Tutorial 7: the Coulomb solver from Fortran.
!
! Each rank has one ion of a line with alternating charges, in a wire: a box that is periodic along z
! alone. The energy of an ion is -ln 2 over the spacing. Run it on an even number of ranks.
program from_fortran
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi
  use cellfmm
  implicit none

  type(cellfmm_solver) :: solver
  real(real64) :: box(3, 3), position(3, 1), charge(1), force(3, 1), energy, excluded
  integer :: rank, ranks, provided, status

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, status)

  box = 0
  box(3, 3) = ranks
  call solver%create(MPI_COMM_WORLD, box, [.false., .false., .true.], tolerance=1e-8_real64)

  position(:, 1) = [0, 0, rank]
  charge = (-1)**rank
  call solver%solve(1, position, charge, forces=force, energy=energy)
  if (rank == 0) print "(a, f12.9)", "The energy of an ion is ", energy/ranks
  if (abs(energy/ranks + log(2.0_real64)) > 1e-7 .or. norm2(force) > 1e-7) error stop

  ! Pairs count the particles from 1, rank after rank. This one has an energy of -1.
  call solver%solve(1, position, charge, energy=excluded, pairs=[cellfmm_pair(1, 2, 0)])
  if (abs(excluded - energy - 1) > 1e-7) error stop

  ! With `status`, a failure is the caller's to handle.
  call solver%solve(1, position, abs(charge), forces=force, status=status)
  if (rank == 0) print "(2a)", "Refused: ", cellfmm_message()
  if (status == 0) error stop

  call solver%destroy()
  call MPI_Finalize(status)
end program

! What a Fortran program does to solve, for main.cpp to time.
module timed_fortran
  use, intrinsic :: iso_c_binding
  use cellfmm
  implicit none
  type(cellfmm_solver) :: solver

contains

  subroutine fortran_create(comm, box, tolerance, single) bind(c)
    integer(c_int), value :: comm, single
    real(c_double), intent(in) :: box(3, 3)
    real(c_double), value :: tolerance

    call solver%create(comm, box, [.true., .true., .true.], tolerance, single_precision=single /= 0)
  end subroutine

  real(c_double) function fortran_solve(count, positions, charges, forces, potentials) bind(c)
    integer(c_int), value :: count
    real(c_double), intent(in) :: positions(3, count), charges(count)
    real(c_double), intent(out) :: forces(3, count), potentials(count)
    real(c_double) :: virial(3, 3)

    call solver%solve(count, positions, charges, forces, potentials, fortran_solve, virial)
  end function
end module

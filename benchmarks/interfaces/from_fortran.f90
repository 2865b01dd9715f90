! What a Fortran program does to solve, for main.cpp to time.
module timed_fortran
  use, intrinsic :: iso_c_binding
  use cellfmm
  implicit none
  type(cellfmm_solver) :: solver

contains

  subroutine fortran_create(comm, box, periodic, tolerance, single) bind(c)
    integer(c_int), value :: comm, single
    real(c_double), intent(in) :: box(3, 3)
    integer(c_int), intent(in) :: periodic(3)
    real(c_double), value :: tolerance

    call solver%create(comm, box, periodic /= 0, tolerance, single_precision=single /= 0)
  end subroutine

  subroutine fortran_set_box(box, periodic) bind(c)
    real(c_double), intent(in) :: box(3, 3)
    integer(c_int), intent(in) :: periodic(3)

    call solver%set_box(box, periodic /= 0)
  end subroutine

  real(c_double) function fortran_solve(count, positions, charges, forces, potentials, groups, &
                                        pair_count, pairs, probe_count, probes, fields) bind(c)
    integer(c_int), value :: count, pair_count, probe_count
    real(c_double), intent(in) :: positions(3, count), charges(count), probes(3, probe_count)
    real(c_double), intent(out) :: forces(3, count), potentials(count), fields(3, probe_count)
    integer(c_int64_t), intent(in), optional :: groups(count)
    type(cellfmm_pair), intent(in) :: pairs(pair_count)
    real(c_double) :: virial(3, 3)

    call solver%solve(count, positions, charges, forces, potentials, fortran_solve, virial, &
                      groups=groups, pairs=pairs, probes=probes, probe_fields=fields)
  end function
end module

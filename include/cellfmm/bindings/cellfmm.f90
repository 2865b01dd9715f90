! The Coulomb solver for Fortran, on top of cellfmm.h. Link with the CMake target cellfmm::fortran.
!
! Every call is collective. With the optional argument `status`, a failure sets it to a code other
! than 0 and cellfmm_message() says why. Without it, a failure stops the program with that message.
module cellfmm
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: cellfmm_solver, cellfmm_pair, cellfmm_message

  ! The nearest images of two particles interact `scale` times as strongly; 0 excludes them.
  type, bind(c) :: cellfmm_pair
    integer(c_int64_t) :: first, second
    real(c_double) :: scale = 0
  end type

  type :: cellfmm_solver
    private
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create, set_box, solve, measure_error, destroy
  end type

  type, bind(c) :: c_box
    real(c_double) :: vectors(3, 3)
    integer(c_int) :: periodic(3)
  end type

  type, bind(c) :: c_options
    real(c_double) :: tolerance = 0, force_error = 0
    integer(c_int) :: single_precision = 0, vacuum = 0
  end type

  type, bind(c) :: c_input
    integer(c_int64_t) :: count = 0
    type(c_ptr) :: positions = c_null_ptr, charges = c_null_ptr
    type(c_ptr) :: groups = c_null_ptr, ids = c_null_ptr
    integer(c_int64_t) :: pair_count = 0
    type(c_ptr) :: pairs = c_null_ptr
    integer(c_int64_t) :: probe_count = 0
    type(c_ptr) :: probes = c_null_ptr
    integer(c_int) :: is_float = 0, in_columns = 0
  end type

  type, bind(c) :: c_output
    type(c_ptr) :: forces = c_null_ptr, potentials = c_null_ptr
    type(c_ptr) :: probe_fields = c_null_ptr, probe_potentials = c_null_ptr
    integer(c_int) :: energy = 0, virial = 0
  end type

  type, bind(c) :: c_result
    real(c_double) :: energy = 0, virial(3, 3) = 0, force_scale = 0, error_bound = 0
    integer(c_int) :: cells(3) = 0, depth = 0, order = 0
  end type

  interface
    integer(c_int) function c_create(comm, box, options, solver) &
      bind(c, name="cellfmm_create_fortran")
      import
      integer(c_int), value :: comm
      type(c_box), intent(in) :: box
      type(c_options), intent(in) :: options
      type(c_ptr), intent(out) :: solver
    end function
    integer(c_int) function c_set_box(solver, box) bind(c, name="cellfmm_set_box")
      import
      type(c_ptr), value :: solver
      type(c_box), intent(in) :: box
    end function
    integer(c_int) function c_solve(solver, input, output, result) bind(c, name="cellfmm_solve")
      import
      type(c_ptr), value :: solver
      type(c_input), intent(in) :: input
      type(c_output), intent(in) :: output
      type(c_result), intent(inout) :: result
    end function
    integer(c_int) function c_measure(solver, samples, error) bind(c, name="cellfmm_measure_error")
      import
      type(c_ptr), value :: solver
      integer(c_int64_t), value :: samples
      real(c_double), intent(out) :: error
    end function
    subroutine c_destroy(solver) bind(c, name="cellfmm_destroy")
      import
      type(c_ptr), value :: solver
    end subroutine
    type(c_ptr) function c_message() bind(c, name="cellfmm_message")
      import
    end function
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! `comm` is an integer handle; with mpi_f08, pass comm%mpi_val. box(:, k) is the k-th edge.
  subroutine create(self, comm, box, periodic, tolerance, force_error, single_precision, vacuum, &
                    status)
    class(cellfmm_solver), intent(inout) :: self
    integer, intent(in) :: comm
    real(c_double), intent(in) :: box(3, 3)
    logical, intent(in) :: periodic(3)
    real(c_double), intent(in), optional :: tolerance, force_error
    logical, intent(in), optional :: single_precision, vacuum
    integer, intent(out), optional :: status
    type(c_options) :: options

    if (present(tolerance)) options%tolerance = tolerance
    if (present(force_error)) options%force_error = force_error
    if (present(single_precision)) options%single_precision = merge(1, 0, single_precision)
    if (present(vacuum)) options%vacuum = merge(1, 0, vacuum)
    call self%destroy()
    call report(c_create(comm, c_box(box, merge(1, 0, periodic)), options, self%handle), status)
  end subroutine

  subroutine set_box(self, box, periodic, status)
    class(cellfmm_solver), intent(in) :: self
    real(c_double), intent(in) :: box(3, 3)
    logical, intent(in) :: periodic(3)
    integer, intent(out), optional :: status

    call report(c_set_box(self%handle, c_box(box, merge(1, 0, periodic))), status)
  end subroutine

  ! Only what is present is computed. Without `ids`, `pairs` counts the particles from 1, rank after
  ! rank. The Coulomb constant is 1.
  subroutine solve(self, count, positions, charges, forces, potentials, energy, virial, groups, &
                   ids, pairs, probes, probe_fields, probe_potentials, status)
    class(cellfmm_solver), intent(in) :: self
    integer, intent(in) :: count
    real(c_double), intent(in), target :: positions(3, count), charges(count)
    real(c_double), intent(out), target, optional :: forces(3, count), potentials(count)
    real(c_double), intent(out), optional :: energy, virial(3, 3)
    integer(c_int64_t), intent(in), target, optional :: groups(count), ids(count)
    type(cellfmm_pair), intent(in), optional :: pairs(:)
    real(c_double), intent(in), target, contiguous, optional :: probes(:, :)
    real(c_double), intent(out), target, optional :: probe_fields(3, *), probe_potentials(*)
    integer, intent(out), optional :: status
    type(cellfmm_pair), allocatable, target :: listed(:)
    type(c_input) :: input
    type(c_output) :: output
    type(c_result) :: result

    input%count = count
    if (count > 0) then
      input%positions = c_loc(positions)
      input%charges = c_loc(charges)
      if (present(groups)) input%groups = c_loc(groups)
      if (present(ids)) input%ids = c_loc(ids)
      if (present(forces)) output%forces = c_loc(forces)
      if (present(potentials)) output%potentials = c_loc(potentials)
    end if
    if (present(pairs)) input%pair_count = size(pairs)
    if (input%pair_count > 0) then
      allocate (listed, source=pairs)
      if (.not. present(ids)) then
        listed%first = listed%first - 1
        listed%second = listed%second - 1
      end if
      input%pairs = c_loc(listed)
    end if
    if (present(probes)) input%probe_count = size(probes)/3
    if (input%probe_count > 0) then
      input%probes = c_loc(probes)
      if (present(probe_fields)) output%probe_fields = c_loc(probe_fields)
      if (present(probe_potentials)) output%probe_potentials = c_loc(probe_potentials)
    end if
    output%energy = merge(1, 0, present(energy))
    output%virial = merge(1, 0, present(virial))
    call report(c_solve(self%handle, input, output, result), status)
    if (present(energy)) energy = result%energy
    if (present(virial)) virial = result%virial
  end subroutine

  ! The RMS force error of the last solve against a plain Ewald sum, on about `samples` charges.
  subroutine measure_error(self, samples, error, status)
    class(cellfmm_solver), intent(in) :: self
    integer, intent(in) :: samples
    real(c_double), intent(out) :: error
    integer, intent(out), optional :: status

    call report(c_measure(self%handle, int(samples, c_int64_t), error), status)
  end subroutine

  subroutine destroy(self)
    class(cellfmm_solver), intent(inout) :: self

    call c_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! Why the last call failed. It counts particles and default ids from 0, as C does.
  function cellfmm_message() result(text)
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(c_message(), letters, [c_length(c_message())])
    text = transfer(letters, repeat(" ", size(letters)))
  end function

  subroutine report(code, status)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: status

    if (present(status)) then
      status = code
    else if (code /= 0) then
      write (error_unit, "(2a)") "cellfmm: ", cellfmm_message()
      error stop
    end if
  end subroutine
end module

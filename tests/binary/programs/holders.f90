! A comment names what holds the block that its line allocates. With "?", none will do too.
module fields
  implicit none
  type :: grid_type
    integer :: count
    real(8), allocatable :: density(:, :), energy(:)
  end type
  real(8), allocatable :: weights(:)
  type(grid_type), allocatable :: tiles(:)
contains
  subroutine start(grid, n)
    type(grid_type), intent(inout) :: grid
    integer, intent(in) :: n
    allocate(grid%density(n, n)) ! land%density
    grid%density = 1
  end subroutine

  subroutine fill(values, n)
    real(8), allocatable, intent(out) :: values(:)
    integer, intent(in) :: n
    allocate(values(n)) ! filled
    values = 2
  end subroutine

  subroutine work(n)
    integer, intent(in) :: n
    real(8), allocatable :: local(:)
    allocate(local(n)) ! local
    call random_number(local)
    weights(1) = sum(local)
  end subroutine

  subroutine add(n, from, to)
    integer, intent(in) :: n
    real(8), intent(in) :: from(n)
    real(8), intent(inout) :: to(n)
    to = to + sqrt(from)
  end subroutine

  subroutine work_without_descriptors(n)
    integer, intent(in) :: n
    real(8), allocatable :: only(:)
    integer :: status
    if (n > 0) ALLOCATE (only(max(n, 2)), &
                         stat=status) ! only
    only = weights(2)
    call add(n, only, weights)
  end subroutine
end module

program holders
  use fields
  implicit none
  type(grid_type) :: land
  real(8), allocatable :: filled(:)
  integer :: n, i
  n = command_argument_count() + 8
  allocate(weights(n)) ! weights
  call start(land, n)
  call fill(filled, n)
  allocate(tiles(n)) ! tiles
  do i = 1, n
    allocate(tiles(i)%energy(n)) ! tiles(i)%energy
  end do
  call work(n)
  call work_without_descriptors(n)
  call random_number(filled)
  call random_number(land%density)
end program

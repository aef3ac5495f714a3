module grid
  type cell
    real(8) :: rho, pad(30), temp
  end type
  type mesh
    integer :: n
    real(8), allocatable :: heights(:,:)
    type(cell), pointer :: first
    character(len=12) :: label
    class(cell), allocatable :: any
  end type
  type(cell), allocatable :: cells(:)
  type(mesh) :: domain
  type(cell) :: halo(0:9,-2:3)
  real(8) :: weights(400,30)
contains
  subroutine setup(n)
    real(8) :: u(100), v(200)
    common /work/ u, v
    allocate(cells(n))
    allocate(domain%heights(n,n))
    !$omp parallel do
    do i = 1, n
      v(i) = u(i) + i
    end do
  end subroutine
end module

program simulate
  use grid
  call setup(command_argument_count() + 3)
  !$omp parallel do
  do i = 1, 30
    weights(1,i) = i
  end do
end program

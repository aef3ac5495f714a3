! Reads the component temp of random cells.
module grid
  type cell
    real(8) :: rho, pad(30), temp
  end type
  type(cell), allocatable :: cells(:)
contains
  subroutine sweep(s)
    real(8) :: s
    integer(8) :: x = 1
    do i = 1, 2000000
      x = iand(x * 1664525 + 1013904223 + int(s, 8), 4294967295_8)
      s = s + cells(ishft(x, -15) + 1)%temp
    end do
  end subroutine
end module

program simulate
  use grid
  real(8) :: s = 0
  allocate(cells(131072))
  cells%temp = 1
  call sweep(s)
  if (s < 0) print *, s
end program

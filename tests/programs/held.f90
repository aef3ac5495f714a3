! One statement allocates three arrays, which are then read in turn for equal times.
program held
  implicit none
  integer, parameter :: n = 2**20
  real(8), allocatable :: first(:), second(:), third(:)
  allocate(first(n), second(n), third(n))
  first = 1
  second = 2
  third = 3
  call read_all_over(first)
  call read_all_over(second)
  call read_all_over(third)
contains
  subroutine read_all_over(values)
    real(8), intent(in) :: values(n)
    real(8) :: began, now
    integer(8) :: at
    integer :: i
    at = 1
    call cpu_time(began)
    now = began
    do while (now < began + 0.1)
      do i = 1, 20000
        at = iand(at * 7917 + int(values(at + 1)) / 4 + 1, int(n - 1, 8))
      end do
      call cpu_time(now)
    end do
    print *, at
  end subroutine
end program

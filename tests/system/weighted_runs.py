"""Writes recordings whose samples have weights, stacks and activities."""

from recordings import EXACT, GLOBAL, HEAP, NO_ACCESS, READ, TIMER, WRITE, Recording, encoded

MILLISECOND, MEBIBYTE = 1_000_000, 1 << 20
IBS, CPU_TIME, OPERATIONS, KERNEL, OVERWRITTEN = 1, 1, 2, 128, 2
ALLOCATOR, SPINNING, PROFILER, PAGE_FAULT, RELEASING, READING, OTHER_KERNEL = range(1, 8)
RUN, TOTALS, THREAD, OBJECT, SAMPLE, BURST, SAMPLER, CALL, FAULT = 1, 2, 4, 8, 9, 12, 15, 16, 17


class Run(Recording):
    def __init__(self, sees_kernel=False, method=TIMER, bandwidth=0):
        super().__init__(method=method)
        self.entries[0] = encoded(RUN) + encoded(
            (method, None, "./prog", "host", None, None, 1000, 64, 32768, MEBIBYTE, 32 * MEBIBYTE, [], 0, 4096, bandwidth, bandwidth))
        self.timer, self.codes, self.timer_fields = None, {}, (method, CPU_TIME, None, int(sees_kernel))

    def at(self, function):
        return self.codes.get(function) or self.codes.setdefault(function, self.code(function))

    def stack(self, *functions, cut=0):
        call = 0
        for function in functions:
            call = self.define(CALL, call, self.at(function), int(cut and not call))
        return call

    def named(self, name):
        return self.define(OBJECT, GLOBAL, 1, name)

    def site(self, *frames):
        return self.define(OBJECT, HEAP, 1, None, None, 0, [(name, "prog.c", line) for name, line in frames])

    def take(self, count, data=0, function="work", weight=MILLISECOND, stack=0, activity=0, kernel=False, kind=SAMPLE, repeated=0,
             sampler=None, thread=1, cpu=None, size=4096, offset=None, flags=READ, finding=None):
        if not sampler and not self.timer:
            self.timer = self.define(SAMPLER, *self.timer_fields)
        finding = finding or (EXACT if data else NO_ACCESS)
        for _ in range(count):
            at = self.random.randrange(size // 8) * 8 if offset is None else offset
            self.add(kind, 2 * MILLISECOND, thread, thread if cpu is None else cpu, self.at(function), finding, 0,
                     flags | KERNEL * kernel, 8, 0, 0, 0, (data << 32) + at, at, size, data, 0, 0, 0, 0, sampler or self.timer,
                     weight, stack, activity, repeated)
        return self

    def burst(self, data, offsets, size, function="work"):
        self.add(BURST, 0, 1, 1, self.at(function), 8, 0, 0, 0, [((data << 32) + at, at, size, data) for at in offsets])

    def save(self, path, user=1.0, system=0.0, faults=0, resident=0):
        user, system = int(user * 1e9), int(system * 1e9)
        return self.save_with(path, (user + system, 1, user, system, 0, 0, 1, faults, resident))


def refaulting(run, kernel_samples):
    """Three arrays of one function come from one wrapper, and are faulted in again and again."""
    for line in 10, 11, 12:
        scratch = run.site(("allocate", 3), ("hourglass", line))
        run.take(20, scratch, "hourglass", flags=WRITE)
        run.take(100, scratch, "hourglass", kind=FAULT, weight=1000, repeated=1)
        run.take(100 * kernel_samples, scratch, "hourglass", activity=PAGE_FAULT, kernel=True)
        run.take(20 * kernel_samples, scratch, "free", activity=RELEASING, kernel=True)
    return run

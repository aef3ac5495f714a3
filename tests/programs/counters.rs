// Per-thread counters side by side in one vector.
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

extern "C" {
    fn sched_getaffinity(pid: i32, size: usize, mask: *mut [u64; 16]) -> i32;
    fn sched_setaffinity(pid: i32, size: usize, mask: *const [u64; 16]) -> i32;
}

fn pin_to_nth_cpu(n: usize) {
    let (mut allowed, mut one) = ([0u64; 16], [0u64; 16]);
    unsafe { sched_getaffinity(0, 128, &mut allowed) };
    let cpu = (0..1024).filter(|cpu| allowed[cpu / 64] >> (cpu % 64) & 1 == 1).cycle().nth(n).unwrap();
    one[cpu / 64] = 1 << (cpu % 64);
    unsafe { sched_setaffinity(0, 128, &one) };
}

#[derive(Default)]
struct Counter {
    hits: AtomicU64,
}

#[inline(never)]
fn work(counters: &[Counter], which: usize) {
    pin_to_nth_cpu(which);
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(500) {
        for _ in 0..5000 {
            counters[which].hits.fetch_add(1, Ordering::Relaxed);
        }
    }
}

fn main() {
    let counters: Vec<Counter> = (0..2).map(|_| Counter::default()).collect(); // the allocating line
    let counters = &counters;
    std::thread::scope(|scope| {
        for which in 0..2 {
            scope.spawn(move || work(counters, which));
        }
    });
}

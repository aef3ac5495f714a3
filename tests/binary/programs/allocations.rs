// A comment gives the type of the block that its line allocates. With "?", none will do as well.
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::Arc;

#[derive(Default)]
pub struct Counter {
    pub hits: AtomicU64,
    pub misses: u64,
}

pub struct Pair(pub f64, pub f64);

fn keep<T>(value: &T) {
    unsafe { std::arch::asm!("/* {0} */", in(reg) value) }
}

fn main() {
    let amount = std::env::args().count() + 5;
    let counters: Vec<Counter> = (0..amount).map(|_| Counter::default()).collect(); // allocations::Counter
    keep(&counters);
    let zeros = vec![0u32; amount]; // u32
    keep(&zeros);
    let mut pairs = Vec::new();
    keep(&pairs);
    pairs.push(Pair(1.0, 2.0)); // allocations::Pair
    keep(&pairs);
    let mut others = Vec::new();
    keep(&others);
    others.push(Counter::default()); // allocations::Counter
    keep(&others);
    let reserved = Vec::<Pair>::with_capacity(amount); // allocations::Pair
    keep(&reserved);
    let listed = vec![Pair(1.0, 2.0), Pair(3.0, 4.0)]; // .?allocations::Pair.*
    keep(&listed);
    let boxed = Box::new(Pair(1.0, 2.0)); // allocations::Pair
    keep(&boxed);
    let shared = Arc::new(Counter::default()); // alloc::sync::ArcInner<allocations::Counter>
    keep(&shared);
    let mut map = HashMap::new();
    map.insert(amount, Pair(1.0, 2.0)); // none
    keep(&map);
}

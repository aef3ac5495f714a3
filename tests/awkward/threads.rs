// Rust's runtime gives each thread a signal stack, unless it seems to have one.
fn main() {
    let worker = std::thread::spawn(|| {
        let words = vec![1u64; 1 << 21];
        (0..1_000_000).fold(1u64, |state, _| {
            let next = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            next.wrapping_add(words[(next >> 33) as usize % words.len()])
        })
    });
    println!("{}", worker.join().unwrap());
    std::process::exit(3);
}

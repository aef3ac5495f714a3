// A comment names what holds the block that its line allocates. With "?", none will do too.
use std::collections::HashMap;
use std::sync::Arc;

pub struct Mesh {
    pub heights: Vec<f64>,
    pub corners: Vec<u32>,
    pub block: Box<[u64; 64]>,
}

fn keep<T>(value: &T) {
    unsafe { std::arch::asm!("/* {0} */", in(reg) value) }
}

#[inline(never)]
fn new_mesh(amount: usize) -> Mesh {
    Mesh {
        heights: vec![1.0; amount], // mesh.heights
        corners: Vec::new(),
        block: Box::new([7; 64]), // mesh.block
    }
}

impl Mesh {
    #[inline(never)]
    fn add(&mut self, corner: u32) {
        self.corners.push(corner); // mesh.corners
    }
}

fn main() {
    let amount = std::env::args().count() + 5;
    let zeros = vec![0u32; amount]; // zeros
    keep(&zeros);
    let squares: Vec<usize> = (0..amount).map(|i| i * i).collect(); // squares
    keep(&squares);
    let mut mesh = new_mesh(amount);
    keep(&mesh);
    mesh.add(3);
    keep(&mesh);
    let boxed = Box::new([amount; 9]); // boxed
    keep(&boxed);
    let shared = Arc::new([amount; 9]); // shared
    keep(&shared);
    let mut table = HashMap::new();
    keep(&table);
    table.insert(amount, 1u64); // table
    keep(&table);
}

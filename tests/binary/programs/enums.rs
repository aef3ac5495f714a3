// Names and layouts that only Rust has.
#[repr(C, u8)]
pub enum Shape {
    Dot,
    Circle(f64),
    Box { width: u32, height: u32 },
}

pub static mut SHAPES: [Shape; 2] = [Shape::Dot, Shape::Circle(1.0)];

pub mod geometry {
    #[inline(never)]
    pub fn area(shape: &super::Shape) -> f64 {
        match shape {
            super::Shape::Dot => 0.0,
            super::Shape::Circle(radius) => radius * radius,
            super::Shape::Box { width, height } => (width * height) as f64,
        }
    }
}

fn main() {
    let index = std::env::args().count() % 2;
    unsafe {
        SHAPES[index] = Shape::Box { width: 2, height: index as u32 };
        println!("{}", geometry::area(&*std::ptr::addr_of!(SHAPES[1 - index])));
    }
}

//! The random stream. A seed names a case only while the draws and their order stay the same.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub struct Dice(SmallRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.random_ratio(chance, 100)
    }

    pub fn below(&mut self, end: u32) -> u32 {
        self.0.random_range(0..end)
    }

    pub fn between(&mut self, first: u32, last: u32) -> u32 {
        self.0.random_range(first..=last)
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    pub fn pick_where<T: Copy>(&mut self, items: &[T], suits: impl Fn(T) -> bool) -> Option<T> {
        let suitable: Vec<T> = items.iter().copied().filter(|&item| suits(item)).collect();
        (!suitable.is_empty()).then(|| self.pick(&suitable))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    pub fn bytes(&mut self, count: u32) -> Vec<u8> {
        let mut bytes = vec![0; count as usize];
        self.0.fill(&mut bytes[..]);
        bytes
    }
}

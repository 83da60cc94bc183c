//! Which processors each compute unit stands for, and which nodes and caches they share.
//!
//! The allowed processors are ordered so that those of one domain are neighbours, and are dealt out
//! evenly. A unit has one processor unless a quota or a setting changes the number of threads.

use nix::sched::CpuSet;
use std::fs::read_to_string;
use std::path::Path;
use zeolite_hal::AffinityDomain;

/// From the widest to the narrowest.
const SHARED: [AffinityDomain; 5] = {
    use AffinityDomain::{Cache, Numa};
    [Numa, Cache(4), Cache(3), Cache(2), Cache(1)]
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Processor {
    /// For each of [`SHARED`], the lowest processor of the domain.
    domains: [Option<usize>; SHARED.len()],
    number: usize,
}

pub struct Topology {
    processors: Vec<Processor>,
    units: usize,
}

impl Topology {
    /// `system` is where Linux describes its processors and nodes.
    pub fn read(system: &Path, allowed: &CpuSet, units: usize) -> Self {
        let all: Vec<_> = (0..CpuSet::count()).filter(|&n| allowed.is_set(n) == Ok(true)).collect();
        let unknown = |&number| Processor { domains: Default::default(), number };
        let mut processors: Vec<_> = all.iter().map(unknown).collect();
        let text = |file: String| read_to_string(system.join(file)).ok();
        let mut note = |kind, list: &str| {
            let (members, place) = (parse_list(list), SHARED.iter().position(|&k| k == kind));
            for processor in processors.iter_mut().filter(|p| members.contains(&p.number)) {
                place.into_iter().for_each(|at| processor.domains[at] = members.first().copied());
            }
            members
        };
        for node in parse_list(&text("node/online".into()).unwrap_or_default()) {
            note(
                AffinityDomain::Numa,
                &text(format!("node/node{node}/cpulist")).unwrap_or_default(),
            );
        }
        for index in 0.. {
            let cache = |cpu: usize, file| text(format!("cpu/cpu{cpu}/cache/index{index}/{file}"));
            let level = all.first().and_then(|&cpu| cache(cpu, "level")?.trim().parse().ok());
            let Some(level) = level else { break };
            if cache(all[0], "type").is_some_and(|kind| kind.trim() == "Instruction") {
                continue;
            }
            // One file describes a whole domain.
            let mut left = all.clone();
            while let Some(cpu) = left.pop() {
                let list = cache(cpu, "shared_cpu_list").unwrap_or_default();
                let members = note(AffinityDomain::Cache(level), &list);
                left.retain(|cpu| !members.contains(cpu));
            }
        }
        processors.sort();
        Self { processors, units }
    }

    /// Never empty, unless no processor is allowed.
    fn processors_of(&self, unit: usize) -> &[Processor] {
        let start = |unit| unit * self.processors.len() / self.units;
        self.processors.get(start(unit)..start(unit + 1).max(start(unit) + 1)).unwrap_or_default()
    }

    pub fn affinity(&self, units: &[u32]) -> CpuSet {
        let mut set = CpuSet::new();
        for processor in units.iter().flat_map(|&unit| self.processors_of(unit as usize)) {
            // The number came from such a set.
            let _ = set.set(processor.number);
        }
        set
    }

    /// How many units each domain has. It is empty if the system has not said.
    pub fn domain_sizes(&self, kind: AffinityDomain) -> Vec<u32> {
        let domain = |unit| {
            let first = self.processors_of(unit).first()?;
            match kind {
                AffinityDomain::Processor => Some(first.number),
                _ => first.domains[SHARED.iter().position(|&shared| shared == kind)?],
            }
        };
        let domains: Option<Vec<_>> = (0..self.units).map(domain).collect();
        domains.unwrap_or_default().chunk_by(usize::eq).map(|run| run.len() as u32).collect()
    }
}

/// A list such as `0-3,8`.
fn parse_list(text: &str) -> Vec<usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse::<usize>().ok()?.min(CpuSet::count()))
    };
    text.trim().split(',').filter_map(range).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use AffinityDomain::{Cache, Numa};

    /// Two nodes of two cores with two threads each, numbered as Linux does.
    fn server(allowed: &[usize], units: usize) -> Topology {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: String, text: String| {
            let path = folder.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text + "\n").unwrap();
        };
        write("node/online".into(), "0-1".into());
        let mut set = CpuSet::new();
        for cpu in 0..8 {
            let (core, node) = (cpu % 4, cpu % 4 / 2);
            let in_node = ["0-1,4-5", "2-3,6-7"][node].to_string();
            write(format!("node/node{node}/cpulist"), in_node.clone());
            for (index, level, list) in [(0, 1, format!("{core},{}", core + 4)), (1, 3, in_node)] {
                write(format!("cpu/cpu{cpu}/cache/index{index}/level"), level.to_string());
                write(format!("cpu/cpu{cpu}/cache/index{index}/shared_cpu_list"), list);
            }
        }
        allowed.iter().for_each(|&cpu| set.set(cpu).unwrap());
        Topology::read(folder.path(), &set, units)
    }

    fn members(topology: &Topology, units: &[u32]) -> Vec<usize> {
        (0..8).filter(|&cpu| topology.affinity(units).is_set(cpu).unwrap()).collect()
    }

    #[test]
    fn the_units_of_a_domain_are_neighbours() {
        let topology = server(&[0, 1, 2, 4, 5], 5);
        assert_eq!(topology.domain_sizes(Numa), [4, 1]);
        assert_eq!(topology.domain_sizes(Cache(1)), [2, 2, 1]);
        assert_eq!(topology.domain_sizes(Cache(2)), []);
        assert_eq!(members(&topology, &[0, 1, 4]), [0, 2, 4]);
    }

    #[test]
    fn units_and_processors_may_differ_in_number() {
        let few = server(&[0, 1, 2, 3, 4, 5, 6, 7], 2);
        assert_eq!((few.domain_sizes(Numa), members(&few, &[1])), (vec![1, 1], vec![2, 3, 6, 7]));
        let many = server(&[0, 1], 4);
        assert_eq!(
            (many.domain_sizes(AffinityDomain::Processor), members(&many, &[1])),
            (vec![2, 2], vec![0])
        );
    }
}

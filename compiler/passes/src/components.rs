//! The strongly connected components of a graph, by Kosaraju's method.

use rustc_hash::FxHashSet;
use std::hash::Hash;

/// Edges to and from anything but `nodes` are ignored.
pub(crate) fn strongly_connected<'g, N: Copy + Eq + Hash + 'g, S: Iterator<Item = N>>(
    nodes: &[N],
    successors: impl Fn(N) -> S,
    predecessors: impl Fn(N) -> &'g Vec<N>,
) -> Vec<Vec<N>> {
    let mut unvisited: FxHashSet<N> = nodes.iter().copied().collect();
    let mut unassigned = unvisited.clone();
    let mut finished = Vec::new();
    for root in nodes {
        let mut stack = Vec::from_iter(unvisited.take(root).map(|root| (root, successors(root))));
        while let Some((_, onward)) = stack.last_mut() {
            match onward.find(|next| unvisited.remove(next)) {
                Some(next) => stack.push((next, successors(next))),
                None => finished.extend(stack.pop().map(|(node, _)| node)),
            }
        }
    }
    let mut components = Vec::new();
    for root in finished.into_iter().rev() {
        let mut component = Vec::from_iter(unassigned.take(&root));
        let mut next = 0;
        while let Some(&node) = component.get(next) {
            component.extend(predecessors(node).iter().filter(|from| unassigned.remove(from)));
            next += 1;
        }
        components.extend((!component.is_empty()).then_some(component));
    }
    components
}

//! Captures that are under way: the lists that they have reached, and the events that they signal.

use super::super::{Command, CommandList, Error, Event, Result};
use super::{Contents, Graph, GraphError, Node};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use zeolite_process::lock;

/// Those of one context. Their lock comes before a graph's.
#[derive(Default)]
pub struct Captures {
    /// Spares every other command the lock.
    is_active: AtomicBool,
    all: Mutex<Vec<Capture>>,
}

struct Capture {
    graph: Arc<Graph>,
    /// The first began the capture.
    branches: Vec<Branch>,
    /// The last node that signals each event, by its address. That node keeps the event.
    signals: HashMap<usize, usize>,
}

struct Branch {
    list: Weak<CommandList>,
    last: Option<usize>,
}

fn key(event: &Event) -> usize {
    std::ptr::from_ref(event).addr()
}

impl Capture {
    fn branch_of(&self, list: &CommandList) -> Option<usize> {
        self.branches.iter().position(|branch| std::ptr::eq(branch.list.as_ptr(), list))
    }

    fn signals(&self, event: &Event) -> bool {
        self.signals.contains_key(&key(event))
    }

    fn fork_to(&mut self, list: &Arc<CommandList>) -> Result<usize> {
        let is_same = |device| list.device.is_same_hardware(device);
        if !self.graph.device().is_some_and(is_same) {
            return Err(GraphError::Unsupported("a fork to another device").into());
        }
        if list.queue()?.options.synchronous {
            return Err(GraphError::Unsupported("a synchronous list").into());
        }
        self.branches.push(Branch { list: Arc::downgrade(list), last: None });
        Ok(self.branches.len() - 1)
    }

    fn record(&mut self, branch: usize, commands: &[Command]) {
        let nodes = &mut lock(&self.graph.contents).nodes;
        for mut command in commands.iter().cloned() {
            let mut after = Vec::from_iter(self.branches[branch].last.replace(nodes.len()));
            command.waits.retain(|event| {
                let producer = self.signals.get(&key(event));
                after.extend(producer);
                producer.is_none() || event.gathers_signals()
            });
            self.signals.extend(command.signal.as_deref().map(|event| (key(event), nodes.len())));
            nodes.push(Node { command, after, branch });
        }
    }

    /// Whether the first list has waited for every fork, and for all work there.
    fn is_joined(&self, nodes: &[Node]) -> bool {
        let (mut is_awaited, mut is_joined) =
            (vec![false; nodes.len()], vec![false; self.branches.len()]);
        for (index, node) in nodes.iter().enumerate().rev() {
            if node.branch == 0 || is_awaited[index] {
                is_joined[node.branch] = true;
                node.after.iter().for_each(|&earlier| is_awaited[earlier] = true);
            } else if node.is_work() {
                return false;
            }
        }
        !is_joined[1..].contains(&false)
    }
}

impl Captures {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.is_active.load(Ordering::Acquire)
    }

    fn any(&self, holds: impl Fn(&Capture) -> bool) -> bool {
        self.is_active() && lock(&self.all).iter().any(holds)
    }

    fn remove(&self, is_over: impl Fn(&Capture) -> bool) -> Vec<Capture> {
        let mut all = lock(&self.all);
        let over = all.extract_if(.., |capture| is_over(capture)).collect();
        self.is_active.store(!all.is_empty(), Ordering::Release);
        over
    }

    pub fn abandon_all(&self) {
        self.remove(|_| true);
    }

    pub(super) fn abandon_graph(&self, graph: &Graph) {
        self.remove(|capture| std::ptr::eq(&*capture.graph, graph));
    }

    pub(super) fn is_capturing_into(&self, graph: &Graph) -> bool {
        self.any(|capture| std::ptr::eq(&*capture.graph, graph))
    }

    pub(super) fn would_capture(&self, list: &CommandList, waits: &[Arc<Event>]) -> bool {
        self.any(|own| {
            own.branch_of(list).is_some() || waits.iter().any(|event| own.signals(event))
        })
    }

    pub fn check_is_not_capturing(&self, list: &CommandList) -> Result {
        match self.would_capture(list, &[]) {
            true => Err(GraphError::Unsupported("a wait on the host").into()),
            false => Ok(()),
        }
    }

    #[inline]
    pub fn check_host_wait(&self, event: &Event) -> Result {
        match self.any(|capture| capture.signals(event)) {
            true => Err(GraphError::Unsupported("a wait on the host").into()),
            false => Ok(()),
        }
    }

    /// Returns whether the commands have gone into a graph, and so are not to be run.
    #[inline]
    pub fn capture(&self, list: &Arc<CommandList>, commands: &[Command]) -> Result<bool> {
        if self.is_active() { self.route(list, commands) } else { Ok(false) }
    }

    #[cold]
    fn route(&self, list: &Arc<CommandList>, commands: &[Command]) -> Result<bool> {
        let mut all = lock(&self.all);
        let waits = || commands.iter().flat_map(|command| &command.waits);
        let is_involved = |own: &Capture| {
            list.queue().is_ok()
                && (own.branch_of(list).is_some() || waits().any(|e| own.signals(e)))
        };
        let involved: Vec<_> = (0..all.len()).filter(|&index| is_involved(&all[index])).collect();
        if involved.len() > 1 {
            return Err(GraphError::Merge.into());
        }
        let events = || waits().chain(commands.iter().flat_map(|command| &command.signal));
        let mut others = all.iter().enumerate().filter(|(index, _)| !involved.contains(index));
        if others.any(|(_, other)| events().any(|e| e.is_graph_internal() && other.signals(e))) {
            return Err(GraphError::InternalEvent.into());
        }
        let Some(capture) = involved.first().map(|&index| &mut all[index]) else {
            return Ok(false);
        };
        let branch = capture.branch_of(list).map_or_else(|| capture.fork_to(list), Ok)?;
        capture.record(branch, commands);
        Ok(true)
    }
}

impl CommandList {
    pub fn begin_capture(self: &Arc<Self>, graph: &Arc<Graph>) -> Result {
        if self.queue()?.options.synchronous {
            return Err(GraphError::Unsupported("a synchronous list").into());
        }
        if !Arc::ptr_eq(&self.context, &graph.context) {
            return Err(Error::Invalid("the graph belongs to another context"));
        }
        let captures = &self.context.captures;
        let (mut all, mut contents) = (lock(&captures.all), lock(&graph.contents));
        if all.iter().any(|capture| capture.branch_of(self).is_some()) {
            return Err(Error::ListState("the command list is capturing already"));
        }
        if !contents.is_valid || !contents.nodes.is_empty() {
            return Err(Error::Invalid("the graph is not empty"));
        }
        let primary = Some((Arc::downgrade(self), self.device, self.group));
        *contents = Contents { is_valid: false, primary, nodes: Vec::new() };
        let branches = vec![Branch { list: Arc::downgrade(self), last: None }];
        all.push(Capture { graph: graph.clone(), branches, signals: HashMap::new() });
        captures.is_active.store(true, Ordering::Release);
        Ok(())
    }

    /// Ends the capture that this list began. Returns its graph, and whether that is valid.
    pub fn end_capture(&self) -> Result<(Arc<Graph>, bool)> {
        let ended =
            self.context.captures.remove(|capture| capture.branch_of(self) == Some(0)).pop();
        let capture = ended.ok_or(GraphError::NotCapturing)?;
        let mut contents = lock(&capture.graph.contents);
        contents.is_valid = capture.is_joined(&contents.nodes);
        Ok((capture.graph.clone(), contents.is_valid))
    }

    /// The graph that the list is capturing into.
    pub fn capturing_graph(&self) -> Option<Arc<Graph>> {
        let all = self.context.captures.is_active().then(|| lock(&self.context.captures.all))?;
        all.iter().find(|own| own.branch_of(self).is_some()).map(|own| own.graph.clone())
    }
}

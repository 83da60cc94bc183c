//! Graphs: what immediate lists were given during a capture, kept to be replayed.
//!
//! A command is captured after all that it waits for, so one queue can replay a graph in the order
//! of its capture, whatever lists it forked to.

mod capture;
mod dot;

pub(super) use capture::Captures;

use super::{
    Action, ClosedList, Command, CommandList, Context, Device, Error, Event, PoolOptions,
    QueueGroup, Result,
};
use std::sync::{Arc, Mutex, Weak};
use zeolite_hal::Operation;
use zeolite_process::lock;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum GraphError {
    #[error("the graph is being captured, or its capture has failed")]
    Invalid,
    #[error("{0} cannot be captured")]
    Unsupported(&'static str),
    #[error("the command would join two captures")]
    Merge,
    #[error("the command list is not the first list of a capture")]
    NotCapturing,
    #[error("a list that the capture forked to was not joined after its last work")]
    Unjoined,
    #[error("a graph that is being captured keeps this counter-based event to itself")]
    InternalEvent,
}

pub struct Graph {
    context: Arc<Context>,
    contents: Mutex<Contents>,
    destructors: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

#[derive(Default)]
struct Contents {
    /// False during a capture, and after one that has failed.
    is_valid: bool,
    /// The list that began the capture, with its device and group.
    primary: Option<(Weak<CommandList>, &'static Device, QueueGroup)>,
    nodes: Vec<Node>,
}

struct Node {
    /// Without its waits for other nodes.
    command: Command,
    /// The nodes that it follows.
    after: Vec<usize>,
    /// Which of the capture's lists it was appended to.
    branch: usize,
}

impl Node {
    fn is_work(&self) -> bool {
        !matches!(self.command.action, Action::Device(Operation::Marker))
    }
}

pub struct ExecutableGraph {
    pub source: Arc<Graph>,
    commands: Arc<ClosedList>,
    /// Stands for the end of the last execution, which the next one follows.
    finished: Mutex<Arc<Event>>,
}

impl Graph {
    pub fn new(context: Arc<Context>) -> Self {
        let contents = Mutex::new(Contents { is_valid: true, ..Contents::default() });
        Self { context, contents, destructors: Mutex::default() }
    }

    pub fn primary_list(&self) -> Result<Arc<CommandList>> {
        let list = lock(&self.contents).primary.as_ref().and_then(|(list, ..)| list.upgrade());
        list.ok_or(Error::Invalid("no list has captured the graph, or it has been destroyed"))
    }

    pub fn device(&self) -> Option<&'static Device> {
        lock(&self.contents).primary.as_ref().map(|&(_, device, _)| device)
    }

    pub fn is_empty(&self) -> Result<bool> {
        let is_capturing = self.context.captures.is_capturing_into(self);
        let contents = lock(&self.contents);
        match contents.is_valid || is_capturing {
            true => Ok(contents.nodes.is_empty()),
            false => Err(GraphError::Invalid.into()),
        }
    }

    pub fn on_destruction(&self, callback: impl FnOnce() + Send + 'static) {
        lock(&self.destructors).push(Box::new(callback));
    }

    /// Ends any capture, and calls the client's callbacks.
    pub fn close(&self) {
        self.context.captures.abandon_graph(self);
        let callbacks = std::mem::take(&mut *lock(&self.destructors));
        callbacks.into_iter().for_each(|callback| callback());
    }

    pub fn instantiate(self: &Arc<Self>) -> Result<ExecutableGraph> {
        let contents = lock(&self.contents);
        if !contents.is_valid {
            return Err(GraphError::Invalid.into());
        }
        let finished =
            Event::counter_based(self.context.clone(), PoolOptions::default(), [0; 2], None)?;
        let commands = contents.nodes.iter().filter_map(|node| {
            let signal = node.command.signal.clone().filter(|event| !event.is_graph_internal());
            let matters = node.is_work() || signal.is_some() || !node.command.waits.is_empty();
            matters.then(|| Command { signal, ..node.command.clone() })
        });
        let finished = Mutex::new(Arc::new(finished));
        Ok(ExecutableGraph {
            source: self.clone(),
            commands: ClosedList::new(commands.collect()),
            finished,
        })
    }
}

impl ExecutableGraph {
    pub fn append_to(
        &self,
        list: &Arc<CommandList>,
        mut waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        let (queue, commands) = (list.queue()?, std::slice::from_ref(&self.commands));
        if let Some((_, device, group)) = lock(&self.source.contents).primary {
            queue.check_can_run(device, group)?;
        }
        // As a part of another graph, it is only copied.
        if list.context.captures.would_capture(list, &waits) {
            return list.append_closed(commands, waits, signal);
        }
        let finished = lock(&self.finished);
        waits.push(finished.clone());
        list.append_closed(commands, waits, signal)?;
        list.append(Command { signal: Some(finished.clone()), ..Action::NOTHING.into() })
    }
}

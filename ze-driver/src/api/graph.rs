//! Recording graphs from immediate lists, and replaying them.

use super::append::{EventArray, List, Signal};
use super::prelude::*;
use std::os::unix::ffi::OsStrExt;

pub const FEATURES: ze_record_replay_graph_ext_flags_t =
    ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_IMMUTABLE_GRAPH
        | ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_SUBGRAPHS
        | ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_APPEND_COMMANDLIST
        | ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_CB_EXTERNAL_IPC;

/// These calls give their answer as their result code.
fn answer(holds: bool) -> Result {
    Err(ApiError::new(if holds { ZE_RESULT_QUERY_TRUE } else { ZE_RESULT_QUERY_FALSE }, ""))
}

pub fn zeGraphCreateExt(context: Arc<Context>, _: Chain, out: &mut Handle<Graph>) -> Result {
    *out = Graph::new(context).publish()?;
    Ok(())
}

pub fn zeGraphDestroyExt(graph: Handle<Graph>) -> Result {
    Graph::destroy(graph)?.close();
    Ok(())
}

pub fn zeGraphSetDestructionCallbackExt(
    graph: Arc<Graph>,
    Callback(callback): Callback,
    data: *mut c_void,
    _: Chain,
) -> Result {
    let data = data as usize;
    graph.on_destruction(move || callback(data as _));
    Ok(())
}

pub fn zeCommandListBeginGraphCaptureExt(list: List, _: Chain) -> Result {
    let handle = Graph::new(list.context.clone()).publish()?;
    list.begin_capture(&Graph::find(handle)?)
        .of("hCommandList")
        .inspect_err(|_| _ = Graph::destroy(handle))
}

pub fn zeCommandListBeginCaptureIntoGraphExt(list: List, graph: Arc<Graph>, _: Chain) -> Result {
    list.begin_capture(&graph).of("hGraph")
}

pub fn zeCommandListIsGraphCaptureEnabledExt(list: List) -> Result {
    answer(list.capturing_graph().is_some())
}

/// A graph that is not valid is returned too, for the client to destroy.
pub fn zeCommandListEndGraphCaptureExt(list: List, _: Chain, out: &mut Handle<Graph>) -> Result {
    let (graph, is_valid) = list.end_capture().of("hCommandList")?;
    *out = graph.handle()?;
    is_valid.then_some(()).ok_or(Error::Graph(GraphError::Unjoined)).of("hCommandList")
}

pub fn zeCommandListGetGraphExt(list: List, out: &mut Handle<Graph>) -> Result {
    *out = std::ptr::null_mut();
    let graph = list.capturing_graph().ok_or(Error::Graph(GraphError::NotCapturing));
    *out = graph.of("hCommandList").map_err(ApiError::into_probe)?.handle()?;
    Ok(())
}

pub fn zeGraphGetPrimaryCommandListExt(graph: Arc<Graph>, out: &mut Handle<CommandList>) -> Result {
    *out = graph.primary_list().of("hGraph")?.handle()?;
    Ok(())
}

pub fn zeGraphIsEmptyExt(graph: Arc<Graph>) -> Result {
    answer(graph.is_empty().of("hGraph")?)
}

pub fn zeGraphDumpContentsExt(graph: Arc<Graph>, path: &CStr, chain: Chain) -> Result {
    let mode = chain.extension::<ze_record_replay_graph_ext_dump_desc_t>().map(|desc| desc.mode);
    let text = graph.to_dot(mode != Some(ZE_RECORD_REPLAY_GRAPH_EXT_DUMP_MODE_SIMPLE));
    std::fs::write(std::ffi::OsStr::from_bytes(path.to_bytes()), text).map_err(|error| {
        let text = format!("cannot write {path:?}: {error}");
        ApiError::formatted(ZE_RESULT_ERROR_INVALID_ARGUMENT, text).of("filePath")
    })
}

pub fn zeGraphInstantiateExt(
    graph: Arc<Graph>,
    _: Chain,
    out: &mut Handle<ExecutableGraph>,
) -> Result {
    *out = graph.instantiate().of("hGraph")?.publish()?;
    Ok(())
}

pub fn zeExecutableGraphGetSourceGraphExt(
    graph: Arc<ExecutableGraph>,
    out: &mut Handle<Graph>,
) -> Result {
    *out = graph.source.handle().of("hGraph")?;
    Ok(())
}

pub fn zeExecutableGraphDestroyExt(graph: Handle<ExecutableGraph>) -> Result {
    ExecutableGraph::destroy(graph).map(drop)
}

pub fn zeCommandListAppendGraphExt(
    list: List,
    graph: Arc<ExecutableGraph>,
    _: Chain,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    graph
        .append_to(&list, Event::find_all(waits.counted(count), "phWaitEvents")?, signal)
        .of("hGraph")
}

// Captures a stream's work as a graph, and replays it.
#include <algorithm>

#include "tests/standin/driver/driver.h"

namespace heed::standin {
namespace {

Capture& capture_of(Device& device, Stream* handle) {
  const Stream& stream = device.stream(handle);
  if (!stream.capture) refuse(ERROR_ILLEGAL_STATE, "the stream is not capturing");
  return *stream.capture;
}

void require_valid(const Capture& capture) {
  if (capture.invalidated) {
    refuse(ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has invalidated the capture");
  }
}

// Sorts spans, and joins those that overlap or touch.
void coalesce(std::vector<Span>& spans) {
  std::sort(spans.begin(), spans.end(), [](Span a, Span b) { return a.first < b.first; });
  std::vector<Span> joined;
  for (const Span span : spans) {
    if (joined.empty() || span.first > joined.back().last + 1) joined.push_back(span);
    joined.back().last = std::max(joined.back().last, span.last);
  }
  spans = std::move(joined);
}

void replay(const Graph& graph, Machine& machine) {
  GraphRaces races;
  // A fault ends the context, so nothing looks at this pointer after one.
  machine.graph = &races;
  std::vector<std::vector<Span>> unfinished;
  for (const GraphNode& node : graph.nodes) {
    std::vector<Span> spans;
    if (node.work.programmatic) {
      for (const int dependency : node.dependencies) {
        spans.insert(spans.end(), unfinished[dependency].begin(), unfinished[dependency].end());
      }
      coalesce(spans);
    }
    races.begin_node(node.work.name, node.ancestors);
    try {
      node.work.run(machine, spans);
    } catch (const Fault&) {
      // A missing edge is the likelier cause, if there is one.
      races.end_node();
      throw;
    }
    races.end_node();
    unfinished.push_back(std::move(spans));
  }
  machine.graph = nullptr;
}

}  // namespace

void capture(Capture& capture, Work work) {
  require_valid(capture);
  Graph& graph = *capture.graph;
  const int index = static_cast<int>(graph.nodes.size());
  GraphNode node{std::move(work), {}, std::vector<bool>(index)};
  for (const GraphNode* dependency : capture.dependencies) {
    const int earlier = graph.indices.at(dependency);
    node.dependencies.push_back(earlier);
    node.ancestors[earlier] = true;
    for (int i = 0; i < earlier; ++i) {
      if (dependency->ancestors[i]) node.ancestors[i] = true;
    }
  }
  capture.dependencies = {&graph.nodes.emplace_back(std::move(node))};
  graph.indices[&graph.nodes.back()] = index;
}

void depend_on(Capture& capture, GraphNode* node) {
  require(capture.graph->indices.contains(node), "a dependency is not a node of this capture");
  if (std::ranges::count(capture.dependencies, node) == 0) capture.dependencies.push_back(node);
}

Result cuStreamBeginCapture_v2(Stream* handle, int mode) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    require(mode >= kCaptureGlobal && mode <= kCaptureRelaxed, "unknown mode");
    if (&stream == device.legacy.get()) {
      refuse(ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    }
    if (stream.capture) refuse(ERROR_ILLEGAL_STATE, "the stream is already capturing");
    stream.capture = std::make_unique<Capture>(
        Capture{++device.captures, mode, std::this_thread::get_id(), std::make_shared<Graph>()});
  });
}

Result cuStreamEndCapture(Stream* handle, Graph** graph) {
  return on_device(__func__, [&](Device& device) {
    const Capture& active = capture_of(device, handle);
    if (active.mode != kCaptureRelaxed && active.thread != std::this_thread::get_id()) {
      refuse(ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    }
    const std::unique_ptr<Capture> ended = std::move(device.stream(handle).capture);
    *graph = nullptr;
    require_valid(*ended);
    *graph = device.graphs.add(ended->graph);
  });
}

Result cuStreamGetCaptureInfo_v2(Stream* handle, int* status, std::uint64_t* id, Graph** graph,
                                 GraphNode* const** dependencies, std::size_t* count) {
  return on_device(__func__, [&](Device& device) {
    require(status != nullptr, "the status is required");
    const Capture* capture = device.stream(handle).capture.get();
    *status = capture == nullptr     ? kNotCapturing
              : capture->invalidated ? kCaptureInvalidated
                                     : kCaptureActive;
    if (*status != kCaptureActive) return;
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = capture->graph.get();
    if (dependencies != nullptr) *dependencies = capture->dependencies.data();
    if (count != nullptr) *count = capture->dependencies.size();
  });
}

Result cuStreamUpdateCaptureDependencies(Stream* handle, GraphNode** dependencies,
                                         std::size_t count, unsigned flags) {
  return on_device(__func__, [&](Device& device) {
    Capture& capture = capture_of(device, handle);
    require_valid(capture);
    require(flags <= kSetDependencies, "unknown flags");
    // The caller's array may be the capture's own.
    const std::vector<GraphNode*> nodes(dependencies, dependencies + count);
    if (flags == kSetDependencies) capture.dependencies.clear();
    for (GraphNode* node : nodes) depend_on(capture, node);
  });
}

Result cuGraphInstantiateWithFlags(GraphExec** exec, Graph* graph, unsigned long long flags) {
  return on_device(__func__, [&](Device& device) {
    require(flags == 0, "the stand-in knows no flags");
    *exec = device.execs.add(std::make_shared<GraphExec>(GraphExec{device.graphs.at(graph)}));
  });
}

Result cuGraphLaunch(GraphExec* exec, Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    if (stream.capture) {
      stream.capture->invalidated = true;
      refuse(ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph is launched into a capture");
    }
    const auto run = [graph = device.execs.at(exec)->graph](Machine& machine, std::vector<Span>&) {
      replay(*graph, machine);
    };
    device.submit(stream, {"graph", run});
  });
}

Result cuGraphExecDestroy(GraphExec* exec) {
  return on_device(__func__, [&](Device& device) { device.execs.remove(exec); });
}

Result cuGraphDestroy(Graph* graph) {
  return on_device(__func__, [&](Device& device) { device.graphs.remove(graph); });
}

}  // namespace heed::standin

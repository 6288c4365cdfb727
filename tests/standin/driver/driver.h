// The state behind the driver's handles, and the guards that each entry point runs under.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/standin/driver/api.h"
#include "tests/standin/machine/launch.h"
#include "tests/standin/ptx/module.h"

namespace heed::standin {

// From the environment's HEED_STANDIN_ variables, each named as the field is.
struct Settings {
  int devices = 1;
  std::size_t memory = std::size_t{8} << 30;
  int multiprocessors = 8;
  int arch = 90;
  int shared = 232448;
  bool miscompute = false;
};

inline constexpr int kSharedWithoutOptIn = 48 << 10;

// Something that a stream or a graph does. `run` is given the kernels that may not have finished,
// if it is programmatic, and leaves those that a programmatic dependent of it may overlap.
struct Work {
  std::string name;
  std::function<void(Machine&, std::vector<Span>& unfinished)> run;
  bool programmatic = false;
};

// The moment at which a stream has done so many pieces of work.
struct Point {
  std::shared_ptr<Stream> stream;
  std::uint64_t count = 0;
};

struct GraphNode {
  Work work;
  std::vector<int> dependencies;
  std::vector<bool> ancestors;  // For each earlier node, whether it has a path to this one.
};

struct Graph {
  std::deque<GraphNode> nodes;
  std::map<const GraphNode*, int> indices;
};

struct GraphExec {
  std::shared_ptr<const Graph> graph;
};

struct Capture {
  std::uint64_t id;
  int mode;
  std::thread::id thread;
  std::shared_ptr<Graph> graph;
  std::vector<GraphNode*> dependencies;
  bool invalidated = false;
};

// Work waits in a stream until the host must see its result, so a host that does not synchronise
// sees stale data, as it would with a card.
struct Stream : std::enable_shared_from_this<Stream> {
  struct Item {
    Work work;
    std::vector<Point> after;
  };

  bool blocking = true;  // It synchronises with the legacy stream.
  std::deque<Item> queue;
  std::uint64_t done = 0;
  std::unique_ptr<Capture> capture;

  Point end() { return {shared_from_this(), done + queue.size()}; }
};

struct Event {
  bool timed = true;
  Point recorded;  // Without a stream, until it is.
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
  std::uint64_t capture = 0;  // That in which it was last recorded, if any.
  std::vector<GraphNode*> dependencies;
};

struct Function {
  std::weak_ptr<Library> library;
  Entry* entry = nullptr;
  int max_dynamic_shared = -1;  // Until it is set.
};

struct Library {
  Library(std::string source, int arch, Memory& memory) : module(std::move(source), arch, memory) {}
  Module module;
  std::map<std::string_view, Function*> functions;
};

// Owns the objects of one kind, so that a stale or foreign handle is refused and never followed.
template <class T>
struct Handles {
  T* add(std::shared_ptr<T> object) { return objects.emplace(object.get(), object).first->first; }
  const std::shared_ptr<T>& at(T* handle) const {
    const auto found = objects.find(handle);
    if (found == objects.end()) refuse(ERROR_INVALID_HANDLE, "the handle is not of this context");
    return found->second;
  }
  void remove(T* handle) { objects.erase(at(handle).get()); }

  std::map<T*, std::shared_ptr<T>> objects;
};

// What a context loses when its last user releases it.
struct Device {
  explicit Device(const Settings& settings) : settings(settings) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // Null and 1 are the legacy stream.
  Stream& stream(Stream* handle);
  // Queues work, or adds it to the graph that the stream is capturing.
  void submit(Stream& stream, Work work, std::vector<Point> after = {});
  // Does all of the work before a point.
  void reach(const Point& point);
  void finish_all();
  // Refuses a call that may synchronise, if a capture forbids it, and invalidates that capture.
  void forbid_during_capture(bool even_if_relaxed = false);

  const Settings settings;
  Result error = SUCCESS;  // Sticky.
  Machine machine;
  std::size_t allocated = 0;
  std::uint64_t captures = 0;
  std::shared_ptr<Stream> legacy = std::make_shared<Stream>();
  std::vector<std::shared_ptr<Stream>> destroyed_streams;  // Whose work is not yet done.
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Library> libraries;
  Handles<Function> functions;
  Handles<Graph> graphs;
  Handles<GraphExec> execs;
};

struct Context {
  int users = 0;
  std::unique_ptr<Device> device;
};

// Adds work to the graph that a stream is capturing.
void capture(Capture& capture, Work work);
// Makes the next node of a capture follow this one too.
void depend_on(Capture& capture, GraphNode* node);

// Calls `body` under the driver's one lock, with the calling thread's current device, and turns
// what it throws into a message and a result.
Result call_on_device(const char* name, void (*body)(Device&, void*), void* closure);

template <class Body>
Result on_device(const char* name, Body body) {
  return call_on_device(
      name, [](Device& device, void* closure) { (*static_cast<Body*>(closure))(device); }, &body);
}

// Refuses an invalid value.
inline void require(bool holds, const char* otherwise) {
  if (!holds) refuse(ERROR_INVALID_VALUE, "%s", otherwise);
}

}  // namespace heed::standin

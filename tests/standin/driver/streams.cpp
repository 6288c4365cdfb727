// Streams and events, which put work off until the host waits for it.
#include "tests/standin/driver/driver.h"

namespace heed::standin {
namespace {

[[noreturn]] void invalidate(Capture& capture, Result code, const char* why) {
  capture.invalidated = true;
  refuse(code, "%s", why);
}

// The ends of the streams that the legacy stream's rules make this one wait for.
std::vector<Point> implicit_dependencies(Device& device, const Stream& stream) {
  std::vector<Point> points;
  if (&stream != device.legacy.get()) {
    if (stream.blocking && !device.legacy->queue.empty()) points.push_back(device.legacy->end());
    return points;
  }
  for (const auto& [handle, other] : device.streams.objects) {
    if (!other->blocking) continue;
    if (other->capture) {
      invalidate(*other->capture, ERROR_STREAM_CAPTURE_IMPLICIT,
                 "the legacy stream is used while a blocking stream is capturing");
    }
    if (!other->queue.empty()) points.push_back(other->end());
  }
  for (const auto& other : device.destroyed_streams) {
    if (other->blocking) points.push_back(other->end());
  }
  return points;
}

const Event& recorded_outside_capture(Device& device, Event* handle) {
  const Event& event = *device.events.at(handle);
  if (event.capture != 0) refuse(ERROR_CAPTURED_EVENT, "the event was recorded in a capture");
  return event;
}

}  // namespace

// Streams that wait for each other own each other.
Device::~Device() {
  legacy->queue.clear();
  for (const auto& [handle, stream] : streams.objects) stream->queue.clear();
  for (const auto& stream : destroyed_streams) stream->queue.clear();
}

Stream& Device::stream(Stream* handle) {
  return reinterpret_cast<std::uintptr_t>(handle) <= 1 ? *legacy : *streams.at(handle);
}

void Device::submit(Stream& stream, Work work, std::vector<Point> after) {
  if (stream.capture) return capture(*stream.capture, std::move(work));
  for (Point& point : implicit_dependencies(*this, stream)) after.push_back(std::move(point));
  stream.queue.push_back({std::move(work), std::move(after)});
}

void Device::reach(const Point& point) {
  Stream& stream = *point.stream;
  std::vector<Span> unfinished;
  while (stream.done < point.count) {
    for (const Point& earlier : stream.queue.front().after) reach(earlier);
    const Work work = std::move(stream.queue.front().work);
    stream.queue.pop_front();
    ++stream.done;
    if (!work.programmatic) unfinished.clear();
    if (work.run) work.run(machine, unfinished);
  }
}

void Device::finish_all() {
  reach(legacy->end());
  for (const auto& [handle, stream] : streams.objects) reach(stream->end());
  for (const auto& stream : destroyed_streams) reach(stream->end());
  destroyed_streams.clear();
}

void Device::forbid_during_capture(bool even_if_relaxed) {
  for (const auto& [handle, stream] : streams.objects) {
    Capture* capture = stream->capture.get();
    if (capture == nullptr) continue;
    const bool own = capture->thread == std::this_thread::get_id();
    if (even_if_relaxed || capture->mode == kCaptureGlobal ||
        (own && capture->mode == kCaptureThreadLocal)) {
      invalidate(*capture, ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream is capturing");
    }
  }
}

Result cuStreamCreate(Stream** handle, unsigned flags) {
  return on_device(__func__, [&](Device& device) {
    require(flags <= kStreamNonBlocking, "unknown flags");
    *handle = device.streams.add(std::make_shared<Stream>());
    (*handle)->blocking = flags != kStreamNonBlocking;
  });
}

Result cuStreamDestroy_v2(Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    const std::shared_ptr<Stream>& stream = device.streams.at(handle);
    if (!stream->queue.empty()) device.destroyed_streams.push_back(stream);
    device.streams.remove(handle);
  });
}

Result cuStreamSynchronize(Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    if (stream.capture) {
      invalidate(*stream.capture, ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    }
    device.forbid_during_capture();
    device.submit(stream, {});
    device.reach(stream.end());
  });
}

Result cuStreamWaitEvent(Stream* handle, Event* event, unsigned flags) {
  return on_device(__func__, [&](Device& device) {
    require(flags == 0, "the stand-in knows no flags");
    Stream& stream = device.stream(handle);
    const Event& awaited = *device.events.at(event);
    if (stream.capture && stream.capture->id == awaited.capture) {
      for (GraphNode* node : awaited.dependencies) depend_on(*stream.capture, node);
    } else if (awaited.capture != 0) {
      refuse(ERROR_NOT_SUPPORTED, "the stand-in captures on one stream only");
    } else if (awaited.recorded.stream && stream.capture) {
      invalidate(*stream.capture, ERROR_STREAM_CAPTURE_ISOLATION,
                 "a capture waits for an event from outside it");
    } else if (awaited.recorded.stream) {
      device.submit(stream, {}, {awaited.recorded});
    }
  });
}

Result cuEventCreate(Event** event, unsigned flags) {
  return on_device(__func__, [&](Device& device) {
    require(flags < 4, "unknown flags");
    *event = device.events.add(std::make_shared<Event>());
    (*event)->timed = (flags & kEventDisableTiming) == 0;
  });
}

Result cuEventRecord(Event* event, Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    Event& state = *device.events.at(event);
    if (stream.capture) {
      state = {.timed = state.timed,
               .capture = stream.capture->id,
               .dependencies = stream.capture->dependencies};
      return;
    }
    auto time = std::make_shared<std::chrono::steady_clock::time_point>();
    device.submit(stream, {"event", [time](Machine&, std::vector<Span>&) {
                             *time = std::chrono::steady_clock::now();
                           }});
    state = {state.timed, stream.end(), time};
  });
}

Result cuEventSynchronize(Event* event) {
  return on_device(__func__, [&](Device& device) {
    const Point& recorded = recorded_outside_capture(device, event).recorded;
    device.forbid_during_capture();
    if (recorded.stream) device.reach(recorded);
  });
}

Result cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return on_device(__func__, [&](Device& device) {
    for (Event* handle : {start, end}) {
      const Event& event = recorded_outside_capture(device, handle);
      if (!event.timed || !event.time) refuse(ERROR_INVALID_HANDLE, "an event has no time");
      if (event.recorded.stream->done < event.recorded.count) throw Refusal{ERROR_NOT_READY, ""};
    }
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}

Result cuEventDestroy_v2(Event* event) {
  return on_device(__func__, [&](Device& device) { device.events.remove(event); });
}

}  // namespace heed::standin

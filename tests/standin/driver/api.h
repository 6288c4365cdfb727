// The part of the CUDA driver's interface that the stand-in has, declared without the toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/standin/machine/fault.h"

// A file that also includes the toolkit's headers defines this as nothing.
#ifndef HEED_STANDIN_EXPORT
#define HEED_STANDIN_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace heed::standin {

struct Context;
struct Stream;
struct Event;
struct Library;
struct Function;
struct Graph;
struct GraphNode;
struct GraphExec;

using DevicePointer = std::uint64_t;

// The values of the driver's enumerations.
inline constexpr int kMaxThreadsPerBlock = 1, kMaxSharedPerBlock = 8, kWarpSize = 10,
                     kMultiprocessorCount = 16, kComputeCapabilityMajor = 75,
                     kComputeCapabilityMinor = 76, kCooperativeLaunch = 95,
                     kMaxSharedPerBlockOptIn = 97;
inline constexpr int kMaxDynamicShared = 8, kPreferredCarveout = 9;
inline constexpr int kJitInfoLog = 3, kJitInfoLogSize = 4, kJitErrorLog = 5, kJitErrorLogSize = 6;
inline constexpr int kAttributeIgnored = 0, kAttributeCooperative = 2, kAttributeProgrammatic = 6;
inline constexpr int kCaptureGlobal = 0, kCaptureThreadLocal = 1, kCaptureRelaxed = 2;
inline constexpr int kNotCapturing = 0, kCaptureActive = 1, kCaptureInvalidated = 2;
inline constexpr unsigned kStreamNonBlocking = 1, kEventDisableTiming = 2, kSetDependencies = 1;

struct LaunchAttribute {
  int id;
  alignas(8) int value;
  char rest_of_value[60];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

#define HEED_STANDIN_CALL HEED_STANDIN_EXPORT Result

HEED_STANDIN_CALL cuInit(unsigned flags);
HEED_STANDIN_CALL cuDriverGetVersion(int* version);
HEED_STANDIN_CALL cuGetErrorName(Result error, const char** name);
HEED_STANDIN_CALL cuGetErrorString(Result error, const char** description);
HEED_STANDIN_CALL cuDeviceGetCount(int* count);
HEED_STANDIN_CALL cuDeviceGet(int* device, int ordinal);
HEED_STANDIN_CALL cuDeviceGetName(char* name, int length, int device);
HEED_STANDIN_CALL cuDeviceGetAttribute(int* value, int attribute, int device);
HEED_STANDIN_CALL cuDevicePrimaryCtxRetain(Context** context, int device);
HEED_STANDIN_CALL cuDevicePrimaryCtxRelease_v2(int device);
HEED_STANDIN_CALL cuCtxPushCurrent_v2(Context* context);
HEED_STANDIN_CALL cuCtxPopCurrent_v2(Context** context);
HEED_STANDIN_CALL cuCtxSetCurrent(Context* context);
HEED_STANDIN_CALL cuCtxGetCurrent(Context** context);
HEED_STANDIN_CALL cuCtxSynchronize();

HEED_STANDIN_CALL cuMemGetInfo_v2(std::size_t* free, std::size_t* total);
HEED_STANDIN_CALL cuMemAlloc_v2(DevicePointer* pointer, std::size_t size);
HEED_STANDIN_CALL cuMemFree_v2(DevicePointer pointer);
HEED_STANDIN_CALL cuMemHostAlloc(void** pointer, std::size_t size, unsigned flags);
HEED_STANDIN_CALL cuMemFreeHost(void* pointer);
HEED_STANDIN_CALL cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, std::size_t size,
                                       Stream* handle);
HEED_STANDIN_CALL cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, std::size_t size,
                                       Stream* handle);
HEED_STANDIN_CALL cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, std::size_t size,
                                       Stream* handle);
HEED_STANDIN_CALL cuMemsetD8Async(DevicePointer to, unsigned char value, std::size_t size,
                                  Stream* handle);

HEED_STANDIN_CALL cuStreamCreate(Stream** handle, unsigned flags);
HEED_STANDIN_CALL cuStreamDestroy_v2(Stream* handle);
HEED_STANDIN_CALL cuStreamSynchronize(Stream* handle);
HEED_STANDIN_CALL cuStreamWaitEvent(Stream* handle, Event* event, unsigned flags);
HEED_STANDIN_CALL cuEventCreate(Event** event, unsigned flags);
HEED_STANDIN_CALL cuEventRecord(Event* event, Stream* handle);
HEED_STANDIN_CALL cuEventSynchronize(Event* event);
HEED_STANDIN_CALL cuEventElapsedTime(float* milliseconds, Event* start, Event* end);
HEED_STANDIN_CALL cuEventDestroy_v2(Event* event);

HEED_STANDIN_CALL cuModuleLoadDataEx(Library** library, const void* image, unsigned count,
                                     int* options, void** values);
HEED_STANDIN_CALL cuModuleUnload(Library* library);
HEED_STANDIN_CALL cuModuleGetFunction(Function** function, Library* library, const char* name);
HEED_STANDIN_CALL cuFuncSetAttribute(Function* function, int attribute, int value);
HEED_STANDIN_CALL cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, Stream* handle,
                                 void** parameters, void** extra);
HEED_STANDIN_CALL cuLaunchCooperativeKernel(Function* function, unsigned grid_x, unsigned grid_y,
                                            unsigned grid_z, unsigned block_x, unsigned block_y,
                                            unsigned block_z, unsigned shared_bytes, Stream* handle,
                                            void** parameters);
HEED_STANDIN_CALL cuLaunchKernelEx(const LaunchConfig* config, Function* function,
                                   void** parameters, void** extra);

HEED_STANDIN_CALL cuStreamBeginCapture_v2(Stream* handle, int mode);
HEED_STANDIN_CALL cuStreamEndCapture(Stream* handle, Graph** graph);
HEED_STANDIN_CALL cuStreamGetCaptureInfo_v2(Stream* handle, int* status, std::uint64_t* id,
                                            Graph** graph, GraphNode* const** dependencies,
                                            std::size_t* count);
HEED_STANDIN_CALL cuStreamUpdateCaptureDependencies(Stream* handle, GraphNode** dependencies,
                                                    std::size_t count, unsigned flags);
HEED_STANDIN_CALL cuGraphInstantiateWithFlags(GraphExec** exec, Graph* graph,
                                              unsigned long long flags);
HEED_STANDIN_CALL cuGraphLaunch(GraphExec* exec, Stream* handle);
HEED_STANDIN_CALL cuGraphExecDestroy(GraphExec* exec);
HEED_STANDIN_CALL cuGraphDestroy(Graph* graph);

}  // namespace heed::standin

#pragma once

// The calls on /dev/nvidiactl that get, share, free and report video memory. The layouts are those
// of drivers 535 to 595 (NVIDIA/open-gpu-kernel-modules: nvos.h, ctrl2080fb.h, cl0080.h). Fields
// that Tranche has no use for are padding.

#include <sys/ioctl.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace tranche::rm {

using Handle = std::uint32_t;

inline constexpr unsigned ioctl_type = 'F';
inline constexpr std::uint32_t status_ok = 0;
inline constexpr std::uint32_t status_no_memory = 0x51;
inline constexpr std::uint32_t status_not_found = 0x57;

inline constexpr std::uint32_t class_client = 0x00;
inline constexpr std::uint32_t class_video_memory = 0x40;
inline constexpr std::uint32_t class_device = 0x80;
inline constexpr std::uint32_t class_subdevice = 0x2080;

/// The driver numbers its devices from 0 to this.
inline constexpr std::size_t most_devices = 32;

/// How every form of the allocate call begins, in any driver.
struct NewObject {
  Handle client;
  Handle parent;
  Handle handle;
  std::uint32_t object_class;
  void* parameters;
};

struct Alloc {
  static constexpr unsigned number = 0x2B;
  NewObject object;
  void* rights;
  std::uint32_t parameters_size;
  std::uint32_t flags;
  std::uint32_t status;
};

struct ShortAlloc {
  static constexpr unsigned number = Alloc::number;
  NewObject object;
  std::uint32_t parameters_size;
  std::uint32_t status;
};

/// The start of the parameters of `class_device`.
struct DeviceParameters {
  std::uint32_t device;
};

/// The start of the parameters of `class_video_memory`. The driver rounds `size` up.
struct MemoryParameters {
  std::array<std::uint32_t, 2> unused_before_flags;
  std::uint32_t flags;
  std::array<std::uint32_t, 3> unused_before_attributes;
  std::uint32_t attributes;
  std::array<std::uint32_t, 9> unused_before_size;
  std::uint64_t size;
};

struct Free {
  static constexpr unsigned number = 0x29;
  Handle client;
  Handle parent;
  Handle handle;
  std::uint32_t status;
};

struct Duplicate {
  static constexpr unsigned number = 0x34;
  Handle client;
  Handle parent;
  Handle handle;
  Handle source_client;
  Handle source_handle;
  std::uint32_t flags;
  std::uint32_t status;
};

struct Control {
  static constexpr unsigned number = 0x2A;
  Handle client;
  Handle handle;
  std::uint32_t command;
  std::uint32_t flags;
  void* parameters;
  std::uint32_t parameters_size;
  std::uint32_t status;
};

struct FrameBufferEntry {
  std::uint32_t index;
  std::uint32_t kib;
};

inline constexpr std::uint32_t index_ram = 0x07;
inline constexpr std::uint32_t index_total_ram = 0x08;
inline constexpr std::uint32_t index_heap = 0x09;
inline constexpr std::uint32_t index_heap_free = 0x16;
inline constexpr std::uint32_t index_usable_ram = 0x20;

struct FrameBufferInfoByPointer {
  static constexpr std::uint32_t command = 0x20801301;
  std::uint32_t count;
  FrameBufferEntry* entries;
};

/// The array is shorter in older drivers: go by the call's `parameters_size`.
struct FrameBufferInfo {
  static constexpr std::uint32_t command = 0x20801303;
  std::uint32_t count;
  std::array<FrameBufferEntry, 128> entries;
};

/// The older way to get memory, which graphics drivers use.
struct Heap {
  static constexpr unsigned number = 0x4A;
  static constexpr std::uint32_t allocate_by_size = 2;
  static constexpr std::uint32_t release = 3;
  static constexpr std::uint32_t allocate_tiled = 6;
  static constexpr std::uint32_t allocate_in_range = 14;

  Handle client;
  Handle parent;
  std::uint32_t function;
  std::array<std::uint32_t, 2> unused_before_status;
  std::uint32_t status;
  std::uint64_t total_bytes;
  std::uint64_t free_bytes;
  std::uint32_t owner;
  Handle handle;
  std::uint32_t type;
  std::uint32_t flags;
  /// Word 0 is the attributes. In `allocate_tiled`, words 0 to 2 are height, pitch and attributes.
  std::array<std::uint32_t, 6> words;
  std::uint64_t size_in_range;
  /// Of `allocate_by_size` and `allocate_tiled`.
  std::uint64_t size;
  std::array<std::uint64_t, 11> unused_after_size;
};

inline constexpr std::uint32_t flag_virtual = 0x00080000;
inline constexpr std::uint32_t attribute_location = 3U << 25U;
inline constexpr std::uint32_t location_video = 0;

template <typename Call>
constexpr unsigned request_of = _IOWR(ioctl_type, Call::number, Call);

static_assert(sizeof(Alloc) == 48 && sizeof(ShortAlloc) == 32 && sizeof(Free) == 16);
static_assert(sizeof(Duplicate) == 28 && sizeof(Control) == 32 && sizeof(Heap) == 184);
static_assert(offsetof(MemoryParameters, size) == 64 && sizeof(FrameBufferInfo) == 1028);

}  // namespace tranche::rm

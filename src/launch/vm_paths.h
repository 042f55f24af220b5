#pragma once

// What the server puts inside a VM's sandbox for tranche-vm.

namespace tranche::launch::vm {

inline constexpr const char* domain_path = "/run/tranche/domain.xml";
/// The system disk, and the image that it is a copy-on-write layer over.
inline constexpr const char* disk_path = "/run/tranche/disk";
inline constexpr const char* image_path = "/run/tranche/image";
/// With 0, 1 and so on. Each may be a device.
inline constexpr const char* local_disk_stem = "/dev/local-disk-";
/// cloud-init's.
inline constexpr const char* seed_path = "/run/tranche/seed";
/// Keeps UEFI's variables.
inline constexpr const char* firmware_folder = "/run/tranche/firmware";
/// The root of the VM's own libvirt.
inline constexpr const char* libvirt_folder = "/run/libvirt";
/// Where QEMU connects the guest's serial port.
inline constexpr const char* serial_path = "/run/libvirt/serial";

/// The server connects to these two in it. The first is there once the guest has been started.
inline constexpr const char* sockets_folder = "/run/tranche/sockets";
inline constexpr const char* console_socket = "console";
inline constexpr const char* vnc_socket = "vnc";

/// The guest's end of its network.
inline constexpr const char* tap_name = "vm0";
inline constexpr const char* system_disk_target = "vda";

}  // namespace tranche::launch::vm

#include "platform/local/vm/vm_images.h"

#include <fcntl.h>

#include <array>

#include "os/process.h"
#include "os/system_tool.h"

namespace tranche::local {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t sector = 512;
constexpr Bytes largest_disk = gib(8192);

// Of a qcow2 header.
constexpr std::size_t version_at = 4;
constexpr std::size_t backing_file_at = 8;
constexpr std::size_t size_at = 24;
constexpr std::size_t encryption_at = 32;
constexpr std::size_t features_at = 72;
constexpr std::uint64_t has_data_file = 4;

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

Failure must_be_converted(std::string_view why) {
  return fail(Code::invalid_argument,
              "{}.\nMake one that stands alone: qemu-img convert -O qcow2 FILE image.qcow2", why);
}

Result<DiskImage> read_qcow2(std::string_view header) {
  const auto version = big_endian(header.substr(version_at, 4));
  if (version != 2 && version != 3) return must_be_converted("this is no qcow2 of version 2 or 3");
  if (big_endian(header.substr(backing_file_at, 8)) != 0)
    return must_be_converted("this image refers to a backing file");
  if (version == 3 && (big_endian(header.substr(features_at, 8)) & has_data_file) != 0)
    return must_be_converted("this image keeps its data in another file");
  if (big_endian(header.substr(encryption_at, 4)) != 0)
    return must_be_converted("this image is encrypted");
  const auto size = big_endian(header.substr(size_at, 8));
  if (size == 0 || size > static_cast<std::uint64_t>(largest_disk.count)) {
    return fail(Code::invalid_argument,
                "this image's disk is empty, or over {}.\nUse another, or shrink it with qemu-img.",
                to_text(largest_disk));
  }
  return DiskImage{"qcow2", Bytes{static_cast<std::int64_t>(size)}};
}

Result<> check_is_whole(const os::Fd& file) {
  constexpr int has_only_leaks = 3;
  const auto checked =
      TRY(os::run({TRY(os::find_tool("setpriv", "util-linux")), "--reuid=65534", "--regid=65534",
                   "--clear-groups", "--no-new-privs", TRY(os::find_tool("prlimit", "util-linux")),
                   "--as=2000000000", "--cpu=60", TRY(os::find_tool("qemu-img", "qemu-utils")),
                   "check", "-q", "-f", "qcow2", "/proc/self/fd/3"},
                  file.get()));
  if (checked.status == 0 || checked.status == has_only_leaks) return {};
  return fail(
      Code::invalid_argument,
      "this image is damaged, or has been cut short.\nFetch it again, or see what is wrong: "
      "qemu-img check FILE");
}

}  // namespace

Result<DiskImage> recognise_image(std::string_view start) {
  if (start.size() >= sector && start.starts_with("QFI\xfb")) return read_qcow2(start);
  for (const auto& [mark, format] :
       {std::pair("KDMV"sv, "VMDK"), std::pair("# Disk DescriptorFile"sv, "VMDK"),
        std::pair("vhdxfile"sv, "VHDX"), std::pair("conectix"sv, "VHD"),
        std::pair("<<< "sv, "VDI")}) {
    if (start.starts_with(mark))
      return must_be_converted(fmt::format("this is a {} image, and not qcow2 or raw", format));
  }
  for (const auto mark : {"\x1f\x8b"sv,
                          "\xfd"
                          "7zXZ"sv,
                          "BZh"sv, "PK\3\4"sv, "\x28\xb5\x2f\xfd"sv}) {
    if (start.starts_with(mark))
      return fail(Code::invalid_argument,
                  "this file is compressed.\nUnpack it, and add what is in it.");
  }
  if (start.size() >= sector && start.substr(sector - 2, 2) == "\x55\xaa") return DiskImage{"raw"};
  return fail(
      Code::invalid_argument,
      "this is not an image of a disk.\nName a qcow2 file, or a raw one that has a partition "
      "table, such as a distribution's cloud image.");
}

Result<DiskImage> inspect_image(const os::Path& file) {
  const auto opened = TRY(os::open_file(file, O_RDONLY));
  std::array<char, sector> start{};
  const auto count = std::max<ssize_t>(read(opened.get(), start.data(), start.size()), 0);
  auto image = TRY(recognise_image({start.data(), static_cast<std::size_t>(count)}));
  if (image.format == "qcow2") TRY(check_is_whole(opened));
  const auto size = image.size.value_or(Bytes{lseek(opened.get(), 0, SEEK_END)});
  image.size = mib(in_mib(size + mib(1) - Bytes{1}));
  return image;
}

}  // namespace tranche::local

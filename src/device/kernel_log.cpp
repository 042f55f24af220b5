#include "device/kernel_log.h"

#include <fcntl.h>

#include <array>

#include "core/text.h"
#include "os/clock.h"

namespace tranche::device {
namespace {

/// /dev/kmsg gives a record at a time, and has no end.
std::string records_in(const os::Path& log) {
  const auto file = os::open_file(log, O_RDONLY | O_NONBLOCK);
  std::string records;
  for (std::array<char, 8192> buffer{}; file;) {
    const auto length = read(file->get(), buffer.data(), buffer.size());
    // EPIPE says that older records have been overwritten.
    if (length < 0 && errno == EPIPE) continue;
    if (length <= 0) break;
    records.append(buffer.data(), static_cast<std::size_t>(length));
  }
  return records;
}

}  // namespace

std::vector<LoggedXid> xids_in_kernel_log(const os::Path& log, const std::vector<Card>& cards) {
  const auto booted_at = os::now() - os::uptime();
  const auto records = records_in(log);
  std::vector<LoggedXid> found;
  // LEVEL,NUMBER,MICROSECONDS,FLAGS;NVRM: Xid (PCI:0000:3b:00): 79, …
  for (const auto record : split(records, '\n')) {
    const auto head = split(record.substr(0, record.find(';')), ',');
    const auto text = lowercase(record.substr(record.find(';') + 1));
    if (head.size() < 3 || !text.starts_with("nvrm: xid (")) continue;
    const auto since_boot = Duration(parse_integer<std::int64_t>(head[2]).value_or(0) / 1000);
    for (const auto& card : cards) {
      // NVML writes the domain with eight digits, and the function after it.
      const auto id = lowercase(card.pci_bus_id.substr(0, card.pci_bus_id.find('.')));
      const auto mark =
          id.substr(id.size() - std::min(id.size(), std::size("0000:3b:00") - 1)) + "): ";
      const auto at = text.find(mark);
      if (id.empty() || at == std::string::npos) continue;
      const auto rest = std::string_view(text).substr(at + mark.size());
      if (const auto code = parse_integer<int>(rest.substr(0, rest.find(','))))
        found.push_back({card.uuid, *code, booted_at + since_boot});
    }
  }
  return found;
}

}  // namespace tranche::device

// A small nvidia-smi. Like NVIDIA's, it knows only what NVML tells it.

#include <algorithm>
#include <cstdio>
#include <map>
#include <span>

#include "core/text.h"
#include "os/files.h"
#include "programs/simdriver/nvml.h"

namespace tranche::nvml {
namespace {

constexpr int wrong_usage = 2;
constexpr int nothing_found = 6;

/// A card or a process, as the values of the fields that can be asked for, without units.
using Row = std::map<std::string, std::string, std::less<>>;

struct Options {
  bool list = false;
  std::optional<std::string> card_fields;
  std::optional<std::string> process_fields;
  std::string format;
  std::string ids;
};

template <typename Call>
std::string text_from(Call call) {
  std::array<char, text_size> text{};
  call(text.data(), text_size);
  return text.data();
}

std::string as_mib(unsigned long long bytes) {
  return std::to_string(bytes >> 20U);
}

Row describe_card(unsigned index, Device device) {
  MemoryV2 memory{.version = memory_v2_version, .total = 0, .reserved = 0, .free = 0, .used = 0};
  PciInfo pci{};
  Utilization busy{};
  nvmlDeviceGetMemoryInfo_v2(device, &memory);
  nvmlDeviceGetPciInfo_v3(device, &pci);
  const bool knows_busy = nvmlDeviceGetUtilizationRates(device, &busy) == success;
  unsigned mig = 0;
  unsigned pending = 0;
  const bool has_mig = nvmlDeviceGetMigMode(device, &mig, &pending) == success;
  const auto* mig_mode = mig != 0 ? "Enabled" : "Disabled";
  const auto name =
      text_from([&](char* to, unsigned size) { nvmlDeviceGetName(device, to, size); });
  const auto uuid =
      text_from([&](char* to, unsigned size) { nvmlDeviceGetUUID(device, to, size); });
  unsigned count = 0;
  nvmlDeviceGetCount_v2(&count);
  return {{"index", std::to_string(index)},
          {"count", std::to_string(count)},
          {"name", name},
          {"gpu_name", name},
          {"uuid", uuid},
          {"gpu_uuid", uuid},
          {"pci.bus_id", pci.bus_id.data()},
          {"gpu_bus_id", pci.bus_id.data()},
          {"driver_version", text_from(nvmlSystemGetDriverVersion)},
          {"memory.total", as_mib(memory.total)},
          {"memory.reserved", as_mib(memory.reserved)},
          {"memory.used", as_mib(memory.used)},
          {"memory.free", as_mib(memory.free)},
          {"utilization.gpu", knows_busy ? std::to_string(busy.gpu) : "[N/A]"},
          {"utilization.memory", knows_busy ? std::to_string(busy.memory) : "[N/A]"},
          {"compute_mode", "Default"},
          {"mig.mode.current", has_mig ? mig_mode : "[N/A]"},
          {"temperature.gpu", "[N/A]"},
          {"power.draw", "[N/A]"},
          {"power.limit", "[N/A]"}};
}

void add_partitions(Device device, const Row& card, std::vector<Row>& rows) {
  Device part = nullptr;
  for (unsigned index = 0; nvmlDeviceGetMigDeviceHandleByIndex(device, index, &part) == success;
       ++index) {
    auto& row = rows.emplace_back(describe_card(index, part));
    unsigned instance = 0;
    nvmlDeviceGetGpuInstanceId(part, &instance);
    row["card"] = card.at("index");
    row["instance"] = std::to_string(instance);
    row["name"].erase(0, card.at("name").size() + 1);
  }
}

void add_processes(Device device, const Row& card, std::vector<Row>& rows) {
  std::vector<Process> processes(4096);
  auto count = static_cast<unsigned>(processes.size());
  if (nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes.data()) != success) return;
  for (const auto& process : std::span(processes).first(count)) {
    const auto name = os::read_file(fmt::format("/proc/{}/comm", process.pid)).value_or("");
    auto& row = rows.emplace_back(card);
    const bool in_partition = process.gpu_instance != no_instance;
    row["instance"] = in_partition ? std::to_string(process.gpu_instance) : "N/A";
    row["compute_instance"] = in_partition ? std::to_string(process.compute_instance) : "N/A";
    row["pid"] = std::to_string(process.pid);
    row["name"] = row["process_name"] = printable(trim(name));
    row["used_memory"] = row["used_gpu_memory"] = as_mib(process.memory);
  }
}

std::string_view unit_of(std::string_view field) {
  if (field.starts_with("utilization.")) return "%";
  return field.find("memory") != std::string_view::npos ? "MiB" : "";
}

int print_csv(std::string_view fields, std::string_view format, const std::vector<Row>& rows) {
  const auto flags = split(format, ',');
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, flag) > 0; };
  if (!has("csv")) {
    fmt::print("\"--format=\" switch is missing. Please run 'nvidia-smi -h' for help.\n");
    return wrong_usage;
  }
  std::vector<std::vector<std::string>> lines(rows.size() + 1);
  for (const auto spaced : split(fields, ',')) {
    const auto field = trim(spaced);
    const auto unit = unit_of(field);
    lines[0].push_back(unit.empty() ? std::string(field) : fmt::format("{} [{}]", field, unit));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const auto value = rows[row].find(field);
      if (value == rows[row].end()) {
        fmt::print("Field \"{}\" is not a valid field to query.\n", field);
        return wrong_usage;
      }
      const bool bare = unit.empty() || has("nounits") || value->second == "[N/A]";
      lines[row + 1].push_back(bare ? value->second : fmt::format("{} {}", value->second, unit));
    }
  }
  for (const auto& line : std::span(lines).subspan(has("noheader") ? 1 : 0)) {
    fmt::print("{}\n", join(line, ", "));
  }
  return 0;
}

std::string in_table(const std::string& value, const char* unit = "") {
  return value == "[N/A]" ? "N/A" : value + unit;
}

void print_table(const std::vector<Row>& cards, const std::vector<Row>& partitions,
                 const std::vector<Row>& processes) {
  const auto across = [](std::string_view text) { fmt::print("| {:<87} |\n", text); };
  const auto columns = [](std::string_view left, std::string_view middle, std::string_view right) {
    fmt::print("| {:<39} | {:>22} | {:>20} |\n", left, middle, right);
  };
  const auto rule = [] { fmt::print("+{:-<89}+\n", ""); };
  const auto column_rule = [] { fmt::print("+{0:-<41}+{0:-<24}+{0:-<22}+\n", ""); };

  int cuda = 0;
  nvmlSystemGetCudaDriverVersion_v2(&cuda);
  fmt::print("These cards are simulated by Tranche.\n");
  rule();
  across(fmt::format("NVIDIA-SMI {0:<22} Driver Version: {0:<14} CUDA Version: {1}.{2}",
                     cards.front().at("driver_version"), cuda / 1000, cuda % 1000 / 10));
  column_rule();
  columns("GPU  Name                 Persistence-M", "Bus-Id          Disp.A",
          "Volatile Uncorr. ECC");
  columns("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.");
  columns("", "", "MIG M.");
  fmt::print("|{0:=<41}+{0:=<24}+{0:=<22}|\n", "");
  for (const auto& card : cards) {
    columns(fmt::format("{:>3}  {:<30.30} On", card.at("index"), card.at("name")),
            card.at("pci.bus_id") + " Off", "0");
    columns("N/A   N/A    P0             N/A /   N/A",
            fmt::format("{}MiB / {:>6}MiB", card.at("memory.used"), card.at("memory.total")),
            in_table(card.at("utilization.gpu"), "%") + "      Default");
    columns("", "", in_table(card.at("mig.mode.current")));
    column_rule();
  }
  if (!partitions.empty()) {
    fmt::print("\n");
    rule();
    across("MIG devices:");
    columns("GPU  GI  CI  MIG Dev", "Memory-Usage", "Profile");
    for (const auto& part : partitions) {
      columns(fmt::format("{:>3} {:>3}   0 {:>4}", part.at("card"), part.at("instance"),
                          part.at("index")),
              fmt::format("{}MiB / {:>6}MiB", part.at("memory.used"), part.at("memory.total")),
              part.at("name"));
    }
    rule();
  }
  fmt::print("\n");
  rule();
  across("Processes:");
  across(" GPU   GI   CI              PID   Type   Process name                        GPU Memory");
  across("       ID   ID                                                               Usage");
  fmt::print("|{:=<89}|\n", "");
  for (const auto& process : processes) {
    across(fmt::format("{:>4} {:>5} {:>4} {:>15}      C   {:<35.35} {:>7}MiB", process.at("index"),
                       process.at("instance"), process.at("compute_instance"), process.at("pid"),
                       process.at("name"), process.at("used_memory")));
  }
  if (processes.empty()) across(" No running processes found");
  rule();
}

std::optional<Options> parse(std::span<char*> arguments) {
  Options options;
  for (std::size_t at = 1; at < arguments.size(); ++at) {
    const std::string_view argument = arguments[at];
    const auto name = argument.substr(0, argument.find('='));
    if (name == "-L" || name == "--list-gpus") {
      options.list = true;
      continue;
    }
    if (name == argument && at + 1 == arguments.size()) return std::nullopt;
    const std::string value(name == argument ? arguments[++at] : argument.substr(name.size() + 1));
    if (name == "--query-gpu") {
      options.card_fields = value;
    } else if (name == "--query-compute-apps") {
      options.process_fields = value;
    } else if (name == "--format") {
      options.format = value;
    } else if (name == "-i" || name == "--id") {
      options.ids = value;
    } else {
      return std::nullopt;
    }
  }
  return options;
}

int run(const Options& options) {
  unsigned count = 0;
  if (nvmlInit_v2() == success) nvmlDeviceGetCount_v2(&count);
  const auto ids = split(options.ids, ',');
  std::vector<Row> cards;
  std::vector<Row> partitions;
  std::vector<Row> processes;
  for (unsigned index = 0; index < count; ++index) {
    Device device = nullptr;
    if (nvmlDeviceGetHandleByIndex_v2(index, &device) != success) continue;
    const auto card = describe_card(index, device);
    const auto names_it = [&](auto id) { return id == card.at("index") || id == card.at("uuid"); };
    if (!ids.empty() && std::ranges::none_of(ids, names_it)) continue;
    cards.push_back(card);
    add_partitions(device, card, partitions);
    add_processes(device, card, processes);
  }
  if (cards.empty()) {
    fmt::print("No devices were found\n");
    return nothing_found;
  }
  if (options.card_fields) return print_csv(*options.card_fields, options.format, cards);
  if (options.process_fields) return print_csv(*options.process_fields, options.format, processes);
  if (!options.list) {
    print_table(cards, partitions, processes);
    return 0;
  }
  for (const auto& card : cards) {
    fmt::print("GPU {}: {} (UUID: {})\n", card.at("index"), card.at("name"), card.at("uuid"));
    for (const auto& part : partitions) {
      if (part.at("card") != card.at("index")) continue;
      fmt::print("  {:<15} Device {:>2}: (UUID: {})\n", part.at("name"), part.at("index"),
                 part.at("uuid"));
    }
  }
  return 0;
}

}  // namespace
}  // namespace tranche::nvml

int main(int argc, char** argv) {
  const auto options = tranche::nvml::parse({argv, static_cast<std::size_t>(argc)});
  if (options) return tranche::nvml::run(*options);
  fmt::print(stderr,
             "This simulated nvidia-smi takes -L, -i ID, and --query-gpu=FIELDS or\n"
             "--query-compute-apps=FIELDS with --format=csv[,noheader][,nounits].\n");
  return tranche::nvml::wrong_usage;
}

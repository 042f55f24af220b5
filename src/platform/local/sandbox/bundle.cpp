#include "platform/local/sandbox/bundle.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "launch/paths.h"
#include "os/process.h"

namespace tranche::local {
namespace {

constexpr std::size_t longest_message = 2000;

/// With no cgroup, a sandbox's processes are those that see its plan.
std::vector<pid_t> processes_that_see(const os::Path& plan) {
  std::vector<pid_t> found;
  for (const auto& name : os::names_in("/proc")) {
    const auto pid = parse_integer<pid_t>(name);
    std::error_code not_ours;
    if (pid &&
        equivalent(plan, fmt::format("/proc/{}/root{}", name, launch::plan_path), not_ours)) {
      found.push_back(*pid);
    }
  }
  return found;
}

/// The lines of conmon's log are "TIME STREAM F TEXT".
std::vector<std::string> texts_in(const os::Path& log) {
  const auto lines = os::read_file(log).value_or("");
  std::vector<std::string> texts;
  for (auto line : split(lines, '\n')) {
    for (int field = 0; field < 3; ++field) line.remove_prefix(line.find(' ') + 1);
    texts.emplace_back(line);
  }
  return texts;
}

/// Takes `init`'s line on that out of what it said.
ResourceUsage take_usage(std::vector<std::string>& texts) {
  if (texts.empty() || !texts.back().starts_with(launch::usage_mark)) return {};
  const auto line = std::move(texts.back());
  texts.pop_back();
  const auto words = split(line, ' ');
  constexpr std::uint64_t most = std::uint64_t{1} << 44U;
  const auto number = [&](std::size_t place) {
    const auto read =
        place < words.size() ? parse_integer<std::uint64_t>(words[place]) : std::nullopt;
    return static_cast<std::int64_t>(std::min(read.value_or(0), most));
  };
  return {.memory = Bytes{number(2) * 1024}, .cpu_time = Duration(number(1))};
}

std::string message_of(const std::vector<std::string>& texts) {
  return join(texts, "\n").substr(0, longest_message);
}

std::string last_error_in(const os::Path& runtime_log) {
  const auto lines = os::read_file(runtime_log).value_or("");
  std::string message;
  for (const auto line : split(lines, '\n')) {
    const auto entry = parse_json(line);
    if (entry.is_object() && entry.value("level", "") == "error") message = entry.value("msg", "");
  }
  return message.substr(0, longest_message);
}

constexpr const char* stop_file = "stop";

Time time_of(const timespec& stamp) {
  return Time(Duration(stamp.tv_sec * 1000 + stamp.tv_nsec / 1'000'000));
}

std::optional<Time> time_of_writing(const os::Path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(time_of(status.st_mtim)) : std::nullopt;
}

struct Ending {
  std::optional<int> status;
  std::optional<Time> at;
  bool was_told = false;
};

/// For when conmon had no room for its file. The job's user can write the spare one, and so make it
/// early, but the ending is never taken to be before conmon's failed try.
Ending ending_in(const os::Path& spare_file, std::optional<Time> tried_at) {
  struct stat spare{};
  if (stat(spare_file.c_str(), &spare) != 0 || spare.st_size <= 0 ||
      spare.st_size > off_t{2} * launch::mark_of_told)
    return {};
  return {static_cast<int>((spare.st_size - 1) % launch::mark_of_told),
          std::max(std::optional(time_of(spare.st_ctim)), tried_at),
          spare.st_size > launch::mark_of_told};
}

std::optional<Stop> stop_in(const os::Path& folder) {
  const auto bytes = os::read_file(folder / stop_file).value_or("");
  const auto fields = split(bytes, '\0');
  const auto reason = fields.size() > 1 ? value_in(end_reason_names, fields[0]) : std::nullopt;
  if (!reason) return std::nullopt;
  return Stop{*reason, std::string(fields[1])};
}

}  // namespace

std::string could_not_be_made(std::string_view cause) {
  const bool has_next_step = cause.find('\n') != std::string_view::npos;
  return fmt::format("its sandbox could not be made: {}{}", cause,
                     has_next_step ? "" : "\nSee what is wrong: tranche doctor");
}

Result<> Bundle::record_cgroup(const Cgroup& cgroup) const {
  return os::write_file(inner() / "cgroup",
                        join({cgroup.processes, cgroup.memory, cgroup.freezer}, "\n"));
}

Result<> Bundle::make_room_for_stop() const {
  return os::write_file(inner() / stop_file, std::string(longest_message, '\0'), 0600);
}

void Bundle::record_stop(const Stop& stop) const {
  auto bytes = fmt::format("{}{}{}", name_in(end_reason_names, stop.reason), '\0', stop.message);
  bytes.resize(longest_message);
  if (const auto file = os::open_file(inner() / stop_file, O_WRONLY))
    os::write_all(file->get(), bytes);
}

std::optional<Cgroup> Bundle::cgroup() const {
  const auto text = os::read_file(inner() / "cgroup").value_or("");
  const auto lines = split(text, '\n');
  if (lines.size() < 3) return std::nullopt;
  return Cgroup{lines[0], lines[1], lines[2]};
}

bool Bundle::may_have_run() const {
  // conmon makes `ctl` before it calls the runtime, and keeps the lock until after that.
  return is_launching() || os::is_present(monitor_pid_file()) || os::is_present(inner() / "ctl");
}

bool Bundle::is_launching() const {
  const auto file = os::open_file(lock(), O_RDONLY);
  return file && os::is_locked(*file) && !os::is_present(monitor_pid_file());
}

os::Fd Bundle::watch_monitor() const {
  const auto pid = os::number_in(monitor_pid_file());
  if (!pid) return {};
  auto watch = os::watch_process(*pid);
  // The pid may be another process's by now.
  const auto arguments = os::read_file(fmt::format("/proc/{}/cmdline", *pid)).value_or("");
  if (arguments.find(monitor_pid_file()) == std::string::npos) return {};
  return watch;
}

std::vector<pid_t> Bundle::pids() const {
  const auto group = cgroup();
  return group ? group->pids() : processes_that_see(plan());
}

std::optional<pid_t> Bundle::init_pid() const {
  const auto pid = os::number_in(init_pid_file());
  if (!pid || std::ranges::count(pids(), *pid) == 0) return std::nullopt;
  return pid;
}

bool Bundle::kill_processes() const {
  const auto all = pids();
  for (const pid_t pid : all) kill(pid, SIGKILL);
  // Under cgroups v1 a frozen process does not die until it is thawed.
  if (!all.empty()) set_frozen(false);
  return !all.empty();
}

Bytes Bundle::memory_in_use() const {
  if (const auto group = cgroup()) return group->memory_in_use();
  Bytes used;
  for (const pid_t pid : pids()) used.count += os::facts_of(pid).private_bytes;
  return used;
}

Duration Bundle::cpu_time() const {
  Duration used{};
  for (const pid_t pid : pids()) used += os::facts_of(pid).cpu_time;
  return used;
}

void Bundle::set_frozen(bool frozen) const {
  if (const auto group = cgroup(); group && group->set_frozen(frozen)) return;
  // From the oldest, so that no shell sees its command stop. Until no more are found, since one may
  // have been forking.
  std::set<pid_t> told;
  for (bool found = true; std::exchange(found, false);) {
    auto all = pids();
    std::ranges::sort(all,
                      [&](pid_t one, pid_t other) { return frozen ? one < other : one > other; });
    for (const pid_t pid : all) {
      if (!told.insert(pid).second) continue;
      kill(pid, frozen ? SIGSTOP : SIGCONT);
      found = frozen;
    }
  }
}

std::string Bundle::messages() const {
  auto texts = texts_in(init_messages());
  take_usage(texts);
  return message_of(texts);
}

Exit Bundle::read_exit(Bytes memory_limit) const {
  // An attempt outlives an upgrade, and one that began before this folder was made has none.
  const auto exit_file = (os::is_present(exit_folder()) ? exit_folder() : inner()) / attempt();
  const auto tried_at = time_of_writing(exit_file.parent_path());
  Ending ending{os::number_in(exit_file), time_of_writing(exit_file)};
  if (!ending.status) ending = ending_in(spare_status(), tried_at);
  const auto status = ending.status;
  const auto group = cgroup();
  const bool starved = status != 0 && group && group->ran_out_of_memory();

  auto texts = texts_in(init_messages());
  const auto usage = take_usage(texts);
  Exit exit{.message = message_of(texts), .exit_code = status, .at = ending.at, .usage = usage};
  if (ending.was_told && exit.message.empty()) exit.message = launch::told_to_end;
  // One that makes way may have finished first, and that is the store's to know.
  if (const auto stop = stop_in(inner()); stop && !stop->may_requeue()) {
    exit.reason = stop->reason;
    exit.message = stop->message;
    if (!exit.at) exit.at = tried_at;
  } else if (starved) {
    exit.reason = EndReason::out_of_memory;
    exit.message = fmt::format("it ran out of its {} of host memory.\nAsk for more with --memory.",
                               to_text(memory_limit));
  } else if (!status && !os::is_present(init_pid_file())) {
    const auto said = last_error_in(runtime_messages());
    exit.reason = EndReason::start_failed;
    exit.message = could_not_be_made(said.empty() ? "conmon or the runtime gave no reason" : said);
  } else if (!status) {
    exit.reason = EndReason::lost;
    exit.message =
        "its monitor was killed, so its exit status is unknown.\nCheck its log, and run it again "
        "if it did not finish.";
  } else if (exit.message.starts_with(launch::told_to_end)) {
    exit.reason = EndReason::lost;
    exit.message += "\nCheck its log, and run it again if it did not finish.";
  } else if (status == launch::own_failure_status && !exit.message.empty()) {
    exit.reason = EndReason::start_failed;
  }
  return exit;
}

}  // namespace tranche::local

#include "platform/local/sandbox/pause_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include "core/json.h"

namespace tranche::local {
namespace {

constexpr const char* order_name = "pause-order";
constexpr const char* end_name = "pause-end";
constexpr const char* cards_name = "cards";
constexpr const char* processes_name = "cuda-processes";

Json read_json(const os::Path& file) {
  return parse_json(os::read_file(file).value_or(""));
}

Result<> write_json(const os::Path& file, const Json& value) {
  return os::replace_file(file, to_text(value), 0600);
}

Json as_json(const SandboxCards& cards) {
  auto nodes = Json::object();
  for (const auto& node : cards.nodes) nodes[node.target.native()] = node.source.native();
  return {{"uuids", cards.uuids}, {"nodes", nodes}};
}

SandboxCards cards_in(const Json& it) {
  SandboxCards cards;
  if (!it.is_object()) return cards;
  cards.uuids = it.at("uuids").get<std::vector<std::string>>();
  for (const auto& node : it.at("nodes").items())
    cards.nodes.push_back({node.value().get<std::string>(), node.key()});
  return cards;
}

Result<os::Fd> lock(const os::Path& path, bool waits) {
  auto file = TRY(os::open_file(path, O_RDONLY | O_CREAT, 0600));
  if (flock(file.get(), waits ? LOCK_EX : LOCK_EX | LOCK_NB) != 0)
    return os::cannot("lock {}", path.native());
  return file;
}

}  // namespace

std::optional<PauseOrder> PauseFiles::order() const {
  const auto it = read_json(folder_ / order_name);
  if (!it.is_object()) return std::nullopt;
  return PauseOrder{it.at("number"),
                    it.at("resumes"),
                    it.at("cuda_library"),
                    Duration(it.at("timeout_ms").get<std::int64_t>()),
                    {it.at("raised_limit")},
                    {it.at("usual_limit")},
                    Duration(it.at("lock_timeout_ms").get<std::int64_t>()),
                    it.value("has_several_cards", false),
                    cards_in(it.value("cards", Json()))};
}

Result<> PauseFiles::give(const PauseOrder& order) const {
  return write_json(folder_ / order_name, {{"number", order.number},
                                           {"resumes", order.resumes},
                                           {"cuda_library", order.cuda_library},
                                           {"timeout_ms", order.timeout.count()},
                                           {"raised_limit", order.raised_limit.count},
                                           {"usual_limit", order.usual_limit.count},
                                           {"lock_timeout_ms", order.lock_timeout.count()},
                                           {"has_several_cards", order.has_several_cards},
                                           {"cards", as_json(order.cards)}});
}

void PauseFiles::withdraw_order() const {
  os::remove_tree(folder_ / processes_name);
  os::remove_tree(folder_ / order_name);
}

std::optional<PauseEnd> PauseFiles::end_of(int number) const {
  const auto it = read_json(folder_ / end_name);
  if (!it.is_object() || it.at("number") != number) return std::nullopt;
  return PauseEnd{it.at("kind"), it.at("why")};
}

Result<> PauseFiles::record_end(int number, const PauseEnd& end) const {
  return write_json(folder_ / end_name, {{"number", number}, {"kind", end.kind}, {"why", end.why}});
}

std::vector<pid_t> PauseFiles::cuda_processes() const {
  const auto pids = read_json(folder_ / processes_name);
  return pids.is_array() ? pids.get<std::vector<pid_t>>() : std::vector<pid_t>();
}

Result<> PauseFiles::record_cuda_processes(const std::vector<pid_t>& pids) const {
  return write_json(folder_ / processes_name, pids);
}

std::optional<SandboxCards> PauseFiles::cards() const {
  const auto it = read_json(folder_ / cards_name);
  return it.is_object() ? std::optional(cards_in(it)) : std::nullopt;
}

Result<> PauseFiles::record_cards(const SandboxCards& cards) const {
  return write_json(folder_ / cards_name, as_json(cards));
}

Result<os::Fd> PauseFiles::lock_for_step() const {
  return lock(folder_ / "pause.lock", true);
}

Result<os::Fd> PauseFiles::lock_freezer(bool waits) const {
  return lock(folder_ / "freezer.lock", waits);
}

}  // namespace tranche::local

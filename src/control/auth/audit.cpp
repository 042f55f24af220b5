#include "control/auth/audit.h"

#include <algorithm>
#include <array>

#include "core/json.h"
#include "core/overloaded.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t longest_text = 1000;
constexpr std::size_t most_subjects = 10;
/// Those of a body that may hold secrets.
constexpr std::array<std::string_view, 14> unrecorded_keys{
    "notify_to", "text", "command", "context", "env",   "ssh_keys", "UserData",
    "user_data", "link", "token",   "code",    "state", "verifier", "password"};

std::string cut_short(const std::string& text) {
  return shortened(text, longest_text, "...");
}

/// Empty for one that only goes with another.
std::string subject_of_change(const Change& change) {
  return std::visit(Overloaded{
                        [](const Job& it) {
                          return it.is_instance_run() ? std::string(it.instance()) : to_text(it.id);
                        },
                        [](const Price& it) { return it.subject; },
                        [](const Maintenance& it) { return it.subject; },
                        [](const RegistryLogin& it) { return it.key(); },
                        [](const Balance& it) { return it.project; },
                        [](const Notice& /*it*/) { return std::string(); },
                        [](const Notification& /*it*/) { return std::string(); },
                        []<typename Row>(const Row& it) -> std::string {
                          if constexpr (requires { it.id; }) {
                            return it.id;
                          } else if constexpr (requires { it.name; }) {
                            return it.name;
                          }
                          return {};
                        },
                    },
                    change);
}

}  // namespace

AuditRecord audit_record_of(const Caller& caller, std::string action, const std::string& target,
                            const Json& body) {
  auto details = Json::object();
  for (const auto& [key, value] : body.items()) {
    if (std::ranges::count(unrecorded_keys, key) == 0) details[key] = value;
  }
  return {caller.name, std::move(action), cut_short(target),
          details.empty() ? "" : cut_short(to_text(details))};
}

std::vector<std::string> subjects_of(std::span<const Change> changes) {
  std::vector<std::string> subjects;
  for (const auto& change : changes) {
    auto subject = subject_of_change(change);
    if (subject.empty() || std::ranges::count(subjects, subject) > 0) continue;
    if (subjects.size() == most_subjects) {
      subjects.emplace_back("...");
      break;
    }
    subjects.push_back(std::move(subject));
  }
  return subjects;
}

}  // namespace tranche::control

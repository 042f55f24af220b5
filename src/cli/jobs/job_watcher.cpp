#include "cli/jobs/job_watcher.h"

namespace tranche::cli {

using namespace std::chrono_literals;

Json JobWatcher::ask(const char* method, const http::Target& target,
                     const http::RequestLimits& limits) {
  const auto response = session_.send(method, target, {}, limits);
  return parse_json(response.value_or(std::nullopt).value_or(http::Response{}).body);
}

std::vector<std::string> JobWatcher::news(const http::RequestLimits& limits) {
  const auto job = ask("GET", {{"jobs", job_}}, limits);
  std::vector<std::string> messages;
  if (!job.is_object()) return messages;
  for (const auto& alert : job.value("alerts", Json::array())) {
    if (const auto [message, is_new] = told_.insert(alert.at("message").get<std::string>()); is_new)
      messages.push_back(*message);
  }
  const auto pause = job.value("pause", Json());
  const bool was_paused =
      std::exchange(is_paused_, !pause.is_null() && job.at("reason") != "stopping");
  was_idle_ = is_paused_ && pause.at("cause") == "idle";
  sleeps_ = was_idle_ && pause.at("resumes") == false;
  if (was_paused && pause.is_null() && job.at("reason") == "running")
    messages.emplace_back("it is running again.");

  const auto notice = optional_at<std::string>(job, "notice").value_or("");
  const auto first_line = notice.substr(0, notice.find('\n'));
  const bool is_passing = is_paused_ && pause.at("step") != "paused";
  if (!is_passing && std::exchange(notice_, first_line) != first_line && !notice.empty())
    messages.push_back(sleeps_ ? first_line + "\nAny key wakes it." : notice);
  return messages;
}

void JobWatcher::wake() {
  sleeps_ = !ask("POST", {{"jobs", job_, "resume"}}, {3s}).is_object();
}

}  // namespace tranche::cli

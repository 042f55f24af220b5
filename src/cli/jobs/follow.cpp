#include "cli/jobs/follow.h"

#include "cli/output/job_screens.h"
#include "cli/output/print.h"
#include "core/text.h"
#include "launch/paths.h"
#include "os/clock.h"
#include "os/fd.h"

namespace tranche::cli {

bool has_finished(const Json& job) {
  return !job.at("finished_at").is_null();
}

int exit_status_of(const Json& job) {
  const int status = optional_at<int>(job, "exit_code").value_or(launch::own_failure_status);
  if (status != 0 || job.at("state") == "succeeded") return status;
  return job.at("reason") == "time-limit" ? launch::time_limit_status : launch::cut_short_status;
}

Ids tasks_of(const Json& job) {
  return job.value("tasks", Ids{job.at("id").get<std::string>()});
}

void tell_how_it_ended(const Json& job, const std::set<std::string>& told) {
  for (const auto& alert : job.value("alerts", Json::array())) {
    const std::string message = alert.at("message");
    if (!told.contains(message)) tell(message);
  }
  if (const auto message = optional_at<std::string>(job, "message")) tell(*message);
  if (const auto notice = optional_at<std::string>(job, "notice"); notice && has_finished(job))
    tell(*notice);
  if (const auto advice = advice_on_size(job); !advice.empty()) tell(advice);
}

Result<std::optional<http::Response>> Follower::get(const char* part,
                                                    std::map<std::string, std::string> query,
                                                    Duration limits) {
  constexpr std::chrono::milliseconds pause{200};
  constexpr int tries_in_silence = 10;
  const http::Target target{{"jobs", id_, part}, std::move(query)};
  const auto until = os::uptime() + limits;
  for (int tries = 1;; ++tries) {
    auto response = session_->send("GET", target, {}, {.interrupt = interrupt_});
    if (response) return response;
    const bool is_silent = session_->lost_contact();
    if (!is_silent && (response.error().code != Code::unavailable || os::uptime() >= until))
      return response;
    if (tries == tries_in_silence) {
      tell(fmt::format("{} is not answering. Still waiting for {}.",
                       is_silent ? "the server" : "its node", id_));
    }
    if (os::is_readable(interrupt_, pause)) return std::nullopt;
  }
}

Result<std::optional<Json>> Follower::until(const std::string& event, int attempt) {
  // The first look is short, so that a suspension is told of soon.
  Fields query{{"until", event}, {"attempt", std::to_string(attempt)}, {"timeout", "1s"}};
  while (const auto response = TRY(get("wait", query))) {
    query.erase("timeout");
    auto job = parse_json(response->body);
    if (has_finished(job) || (event == "started" && job.at("state") != "queued") ||
        (event == "released" && job.at("attempt") > attempt)) {
      return std::optional(job);
    }
    tell_of_suspension(job);
  }
  return std::nullopt;
}

void Follower::tell_of_suspension(const Json& job) {
  const bool is_held = job.at("state") == "suspended" && job.at("reason") == "asked" &&
                       job.contains("pause") && job.at("pause").is_object() &&
                       job.at("pause").at("resumes") == false;
  if (!std::exchange(was_suspended_, is_held) && is_held && !session_->wants_json())
    tell(job.at("message").get<std::string>());
}

Result<Json> Follower::settled() {
  for (int tries = 1;; ++tries) {
    const auto response = TRY(get("wait", {{"until", "settled"}, {"timeout", "1s"}}));
    auto job = parse_json(response.value_or(http::Response{}).body);
    const auto& reason = job.at("reason");
    if (reason != "pausing" && reason != "resuming" && reason != "reclaiming") return job;
    if (tries == 3 && !session_->wants_json())
      tell(job.at("message").get<std::string>() + "\nIt goes on if you press Ctrl-C.");
  }
}

Result<bool> Follower::copy_log(const Sink& write, Duration limits) {
  while (true) {
    log_query_["offset"] = std::to_string(offset_);
    auto part = TRY(get("logs", log_query_, limits));
    if (!part) return false;
    if (part->headers["Tranche-Log"] == "deleted") {
      tell("its log is no longer kept.\nTo keep a job's output for good, give it --output FILE.");
      return true;
    }
    if (const auto& edition = part->headers["Tranche-Log"]; !edition.empty()) {
      if (const auto before = std::exchange(edition_, edition);
          !before.empty() && before != edition) {
        tell("another server has taken over. The log begins again with what the node still has.");
        offset_ = 0;
        continue;
      }
    }
    const auto start =
        parse_integer<std::uint64_t>(part->headers["Tranche-Offset"]).value_or(offset_);
    if (start > offset_) {
      tell(fmt::format("the log no longer has {} of this output.",
                       to_text(Bytes{static_cast<std::int64_t>(start - offset_)})));
    }
    // A log that is deleted meanwhile reads as empty.
    offset_ = std::max(offset_, start + part->body.size());
    if (part->body.empty()) return true;
    if (!write(part->body)) return os::cannot("write the log");
  }
}

Result<std::optional<Json>> Follower::copy_log_to_the_end(const Sink& write) {
  // A pod runs on while its kubelet restarts, but its log cannot be read.
  constexpr std::chrono::minutes longest_restart{2};
  while (const auto response = TRY(get("wait", {{"timeout", "200ms"}}))) {
    auto job = parse_json(response->body);
    if (!TRY(copy_log(write, longest_restart))) break;
    if (has_finished(job)) return std::optional(job);
    tell_of_suspension(job);
  }
  return std::nullopt;
}

}  // namespace tranche::cli

#include "cli/jobs/follow.h"
#include "cli/output/print.h"
#include "cli/parser/verbs.h"

namespace tranche::cli {
namespace {

enum class Action : std::uint8_t { suspend, resume };
enum class Subject : std::uint8_t { job_or_instance, instance };

Result<> check_went_through(const Json& job, Action action) {
  const bool is_ending =
      has_finished(job) || job.at("reason") == "stopping" || job.at("state") == "queued";
  if (action == Action::resume && job.at("reason") == "exited") return {};
  if (is_ending) {
    const std::string message = job.at("message").is_null() ? "it has ended." : job.at("message");
    return fail(Code::invalid_state, "{}\nSee more: tranche why {}",
                message.substr(0, message.find('\n')), shown(job.at("id")));
  }
  if (action == Action::resume && !job.at("pause").is_null() &&
      job.at("pause").at("resumes") == false)
    return fail(Code::invalid_state, "{}", job.at("message").get<std::string>());
  if (action == Action::resume || job.at("state") == "suspended") return {};
  return fail(Code::invalid_state, "it cannot be paused: {}\nIt is running as it was.",
              optional_at<std::string>(job, "pause_error").value_or("it was resumed meanwhile."));
}

std::string outcome_of(const Json& job, const std::string& name, bool is_instance, Action action) {
  const auto& pause = job.at("pause");
  if (has_finished(job)) return fmt::format("{} has resumed, and has ended.\n", name);
  if (pause.is_null()) return fmt::format("{} is running.\n", name);
  if (action == Action::resume) return shown_lines(job.at("message").get<std::string>()) + '\n';
  return fmt::format(
      "{0} is suspended, and holds {1} of host memory. To go on: tranche {2}resume {0}\n", name,
      shown_size(pause.at("memory_mib")), is_instance ? "instance " : "");
}

bool is_no_live_job(Session& session, const std::string& name) {
  const auto job = session.get({{"jobs", name}});
  return job ? has_finished(*job) : job.error().code == Code::not_found;
}

/// A resume that must wait for a card is not waited for.
template <Action Act, Subject Of>
Result<int> change(Session& session, const Arguments& typed) {
  const auto ask = [&](const char* kind) {
    return session.call("POST",
                        {{kind, typed.name(), Act == Action::suspend ? "suspend" : "resume"}});
  };
  auto asked = ask(Of == Subject::instance ? "instances" : "jobs");
  // A job that has finished may have had the same name.
  if (Of == Subject::job_or_instance && !asked && is_no_live_job(session, typed.name())) {
    auto other = ask("instances");
    if (other || other.error().code != Code::not_found || typed.name().starts_with("i-"))
      asked = std::move(other);
  }
  const auto subject = TRY(std::move(asked));
  const bool is_instance = subject.contains("job");
  const auto job = TRY(Follower(session, subject.at(is_instance ? "job" : "id")).settled());
  TRY(check_went_through(job, Act));
  if (session.wants_json()) {
    print_json(is_instance ? TRY(session.get({{"instances", subject.at("id")}})) : job);
  } else {
    print(outcome_of(job, shown(subject.at(is_instance ? "name" : "id")), is_instance, Act));
  }
  return 0;
}

template <Subject Of>
std::vector<Verb> verbs_for(const Flag& which) {
  return {{"suspend", "Pause an instance, and free its GPUs", change<Action::suspend, Of>, {which}},
          {"resume",
           "Resume a paused instance, as soon as its GPUs are free",
           change<Action::resume, Of>,
           {which}}};
}

}  // namespace

std::vector<Verb> pause_verbs() {
  auto verbs =
      verbs_for<Subject::job_or_instance>(operand("ID", "A job's or an instance's id or name"));
  verbs.front().help = "Pause a job or an instance, and free its GPUs";
  verbs.back().help = "Resume a paused job or instance, as soon as its GPUs are free";
  return verbs;
}

std::vector<Verb> instance_pause_verbs() {
  return verbs_for<Subject::instance>(operand("NAME", "The instance's name or id"));
}

}  // namespace tranche::cli

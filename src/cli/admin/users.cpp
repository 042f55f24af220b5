#include "cli/jobs/follow.h"
#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"

namespace tranche::cli {
namespace {

constexpr std::size_t most_jobs_shown = 20;

std::string projects_of_user(const Json& user) {
  std::vector<Row> rows{{"PROJECT", "ROLE", "GPU LIMIT", "CREDITS SPENT", "BUDGET", "THROUGH"}};
  for (const auto& project : user.at("projects")) {
    const auto budget = budget_of(project.at("budget"));
    rows.push_back({shown(project.at("name")), shown(project.at("role")),
                    shown(project.at("limit")), shown(project.at("credits_spent")),
                    budget.empty() ? "-" : budget, list_of(project.at("through"), shown)});
  }
  return rows.size() > 1 ? '\n' + table(rows) : "";
}

std::string work_of_user(const Json& user) {
  std::vector<Row> rows{{"HOLDS", "PROJECT", "STATE", "WHAT"}};
  const auto add = [&](const Json& it, const char* key, std::string what) {
    rows.push_back(
        {shown(it.at(key)), shown(it.at("project")), shown(it.at("state")), std::move(what)});
  };
  for (const auto& instance : user.at("instances")) {
    add(instance, "name",
        instance.at("disk_mib") == 0 ? "an instance"
                                     : fmt::format("an instance, with a disk of {} and {}",
                                                   shown_size(instance.at("disk_mib")),
                                                   counted(instance.at("snapshots"), "snapshot")));
  }
  for (const auto& gpu : user.at("gpus")) add(gpu, "id", "a flexible " + shown(gpu.at("model")));
  const auto& jobs = user.at("jobs");
  for (std::size_t place = 0; place < std::min(jobs.size(), most_jobs_shown); ++place)
    add(jobs[place], "id", "a job");
  if (rows.size() == 1) return "";
  return '\n' + table(rows) +
         (jobs.size() > most_jobs_shown
              ? fmt::format("and {} more jobs: tranche ps --user {}\n",
                            jobs.size() - most_jobs_shown, shown(user.at("name")))
              : "");
}

std::string user_screen(const Json& user) {
  std::vector<Row> rows{{"name", shown(user.at("name"))},
                        {"uid", shown(user.at("uid"))},
                        {"GPUs held", shown(user.at("allocated"))},
                        {"notify", list_of(user.at("notify"), shown)},
                        {"notify to", shown(user.at("notify_to"))},
                        {"tokens", list_of(user.at("tokens"), shown)},
                        {"access keys", list_of(user.at("access_keys"), shown)},
                        {"registry logins", list_of(user.at("registry_logins"), shown)},
                        {"browsers", shown(user.at("sessions"))}};
  if (user.at("removed") == true) rows.push_back({"removed", "yes"});
  return table(rows) + projects_of_user(user) + work_of_user(user);
}

Result<std::string> name_or_own(Session& session, const Arguments& typed) {
  if (typed.words.size() > 1)
    return fail(Code::invalid_argument, "this is for one user.\nName only one.");
  if (!typed.words.empty()) return typed.words.front();
  return TRY(session.get({{"session"}})).at("user").get<std::string>();
}

Result<int> show_user(Session& session, const Arguments& typed) {
  const auto name = TRY(name_or_own(session, typed));
  session.present(TRY(session.get({{"users", name}})), user_screen);
  return 0;
}

Result<int> list_users(Session& session, const Arguments& /*typed*/) {
  session.present(TRY(session.get({{"users"}})), [](const Json& users) {
    auto rows = users;
    for (auto& user : rows) user["removed"] = user.at("removed") == true ? "yes" : "no";
    return columns_of(rows, {"USER", "UID", "GPUS", "JOBS", "INSTANCES", "REMOVED"},
                      {"name", "uid", "allocated", "job_count", "instance_count", "removed"});
  });
  return 0;
}

Result<int> set_user(Session& session, const Arguments& typed) {
  auto edit = body_of(typed.fields);
  if (const auto to = lowercase(typed.field("notify_to").value_or(""));
      to == "default" || to == "none")
    edit["notify_to"] = nullptr;
  if (typed.has("readmit")) edit["readmit"] = true;
  if (edit.empty())
    return fail(Code::invalid_argument,
                "there is nothing to change.\nGive --notify, --notify-to or --readmit.");
  const auto name = TRY(name_or_own(session, typed));
  session.present(TRY(session.call("PATCH", {{"users", name}}, edit)), user_screen);
  return 0;
}

Result<int> remove_user(Session& session, const Arguments& typed) {
  const bool deletes = typed.has("delete_disks");
  const auto had = TRY(session.call(
      "DELETE", {{"users", typed.name()}, {{"delete_disks", deletes ? "true" : "false"}}}));
  for (const auto& job : had.at("jobs")) {
    if (job.at("state") != "queued") TRY(Follower(session, job.at("id")).until("finished"));
  }
  for (const auto& instance : had.at("instances"))
    TRY(session.get({{"instances", instance.at("id"), "wait"}}));
  if (session.wants_json()) {
    print_json(had);
    return 0;
  }
  const auto count = [&](const char* key, const char* noun) {
    return counted(had.at(key).size(), noun);
  };
  print(fmt::format("removed {}: cancelled {}, {} {}, released {}, and revoked {} and {}.\n",
                    shown(had.at("name")), count("jobs", "job"), deletes ? "deleted" : "stopped",
                    count("instances", "instance"), count("gpus", "flexible GPU"),
                    count("tokens", "token"), count("access_keys", "access key")));
  if (!deletes && !had.at("instances").empty()) {
    print(
        fmt::format("Their instances and disks are kept. To delete those: tranche user remove {} "
                    "--delete-disks\n",
                    shown(had.at("name"))));
  }
  return 0;
}

}  // namespace

Noun user_noun() {
  constexpr Flag name{"NAME", "The user (default: you)", Flag::Kind::words};
  return {"user",
          "People: what they hold, how they are notified, and removing them",
          {{"show", "List all that a person holds and can use", show_user, {name}},
           {"list", "List everybody who is a member by name, or has used a GPU", list_users},
           {"set",
            "Choose what a user is told of by default, and where",
            set_user,
            {name,
             value("--notify", "EVENTS", "Any of end,fail,preempt, or `none`"),
             value("--notify-to", "ADDRESS", "A mail address, a webhook's URL, or `default`"),
             {"--readmit", "Let somebody who was removed work again"}}},
           {"remove",
            "End a person's work and access, and keep their disks",
            remove_user,
            {operand("NAME", "The user"),
             {"--delete-disks", "Delete their instances too, with all their disks"}}}}};
}

}  // namespace tranche::cli

#include "cli/parser/verbs.h"

namespace tranche::cli {
namespace {

template <Result<int> (*Command)(Session&)>
Result<int> plain(Session& session, const Arguments& /*typed*/) {
  return Command(session);
}

template <Result<int> (*Command)(Session&, const std::string&)>
Result<int> named(Session& session, const Arguments& typed) {
  return Command(session, typed.name());
}

template <Result<int> (*Command)(Session&, const ProjectOptions&)>
Result<int> editing(Session& session, const Arguments& typed) {
  const auto closed =
      typed.has("close") || typed.has("open") ? std::optional(typed.has("close")) : std::nullopt;
  return Command(session, {typed.name(), typed.fields, typed.all("model_limit"), closed});
}

std::vector<Flag> quota_flags(Flag name) {
  return {name,
          value("--quota", "GPUS", "The GPUs that it is entitled to at once, such as 4 or 0.5"),
          value("--limit", "GPUS",
                "What it may never pass, or `default` for its quota. Over the quota, it borrows"),
          value("--weight", "W", "Its part of the idle GPUs, against other borrowers (default 1)")};
}

Noun project_noun() {
  constexpr auto name = operand("NAME", "The project");
  constexpr auto member = operand("MEMBER", "USER, @GROUP, or @oidc:GROUP of the sign-in provider");
  auto settings = quota_flags(name);
  settings.insert(
      settings.end(),
      {value("--priority", "N", "A higher one borrows all that it wants before weights count"),
       value("--department", "NAME", "The department that it is in, or `none`"),
       value("--gpu-hours", "N/PERIOD", "What it may use in each day, week or month, or `none`"),
       value("--default-time", "DURATION", "For a job with no --time, or `none`"),
       value("--max-time", "DURATION", "The longest --time of a job, or `none`"),
       value("--idle-time", "DURATION",
             "Warn work that is idle for this long, then pause it: a job only if others wait. Or "
             "`none`"),
       value("--max-instance-time", "DURATION",
             "Stop an instance, and take its GPUs back, this long after its start, or `none`"),
       value("--disk-quota", "SIZE",
             "For its disks, snapshots and images, or `default` for half of the server's disk"),
       {"--close", "Keep `default` for its members"},
       {"--open", "Open `default` to every local user"},
       list("--model-limit", "MODEL=GPUS", "A limit for one model, or MODEL=default for none")});
  const auto add = [](Session& session, const Arguments& typed) {
    return add_member(session, typed.name(), typed.operands.at(1), typed.fields);
  };
  const auto remove = [](Session& session, const Arguments& typed) {
    return remove_member(session, typed.name(), typed.operands.at(1));
  };
  return {
      "project",
      "Projects, their quotas and their members",
      {{"create", "Make a project", editing<create_project>, settings},
       {"set", "Change a project's quota or limits", editing<set_project>, settings},
       {"show", "Show a project", named<show_project>, {name}},
       {"list", "List your projects", plain<list_projects>},
       {"delete", "Delete a project that has nothing left in it", named<delete_project>, {name}},
       {"add-member",
        "Let a user or group work in a project, or change their limit, budget or role",
        add,
        {name, member, value("--limit", "GPUS", "What each of them may hold in it, or `none`"),
         value("--credits", "TOTAL", "What each of them may spend in it in all, or `none`"),
         value("--gpu-hours", "N/PERIOD",
               "What each of them may use in each day, week or month, or `none`"),
         value("--role", "ROLE",
               "member, or manager, who can change its members and stop their work")}},
       {"remove-member", "Remove a member; their running work goes on", remove, {name, member}},
       import_verb()}};
}

Noun department_noun() {
  constexpr auto name = operand("NAME", "The department");
  return {
      "department",
      "Groups of projects with a quota and a limit together",
      {{"create", "Make a department", editing<create_department>, quota_flags(name)},
       {"set", "Change a department's quota, limit or weight", editing<set_department>,
        quota_flags(name)},
       {"show", "Show a department", named<show_department>, {name}},
       {"list", "List the departments", plain<list_departments>},
       {"delete", "Delete a department that has no project", named<delete_department>, {name}}}};
}

Noun node_noun() {
  constexpr auto name = operand("NAME", "From `tranche node list`");
  constexpr auto card = value("--card", "INDEX", "Only this card");
  const auto drain = [](Session& session, const Arguments& typed) {
    return change_node(session, "drain", typed.name(), typed.fields);
  };
  const auto release = [](Session& session, const Arguments& typed) {
    return change_node(session, "release-disk", typed.name(), {{"disk", typed.operands.at(1)}});
  };
  const auto resume = [](Session& session, const Arguments& typed) {
    return change_node(session, "resume", typed.name(), typed.fields);
  };
  return {
      "node",
      "Take a server or a card out of service, and put it back",
      {{"list", "List the nodes", plain<list_nodes>},
       {"drain",
        "Start nothing new on a node or a card, or plan a window of maintenance",
        drain,
        {name, card, value("--reason", "TEXT", "Shown to whoever waits for it"),
         value("--start", "TIME", "When the window begins (default: now)"),
         value("--duration", "DURATION", "Its length; work makes way for it, and comes back after"),
         value("--repeat", "weekly", "Again each week, at the same hour")}},
       {"release-disk",
        "Allow a local disk that a restore held back to be wiped and used again",
        release,
        {name, operand("DISK", "Its path, from `tranche doctor`")}},
       {"resume",
        "Put a node back in service, or a card, also after a hardware error",
        resume,
        {name, card}}}};
}

Noun token_noun() {
  const auto create = [](Session& session, const Arguments& typed) {
    return create_token(session, typed.fields, typed.has("admin"));
  };
  return {"token",
          "Tokens for using the API over the network",
          {{"create",
            "Make a token, and print it once",
            create,
            {value("--user", "USER", "Who it acts as (default: you)"),
             value("--expires", "DURATION", "How long it works, or `never` (default 90d)"),
             {"--admin", "Give it an administrator's rights"}}},
           {"list", "List your tokens", plain<list_tokens>},
           {"revoke",
            "Revoke a token",
            named<revoke_token>,
            {operand("ID", "From `tranche token list`")}}}};
}

}  // namespace

std::vector<Noun> administration_nouns() {
  return {project_noun(), department_noun(), user_noun(), reservation_noun(),
          pool_noun(),    node_noun(),       token_noun()};
}

}  // namespace tranche::cli

#include "control/projects/roster.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/billing/billing_commands.h"
#include "control/projects/member_commands.h"
#include "model/projects/quota.h"

namespace tranche::control {
namespace {

class Importer {
 public:
  Importer(const Caller& caller, const billing::Books& books, const Node& node)
      : caller_(&caller), books_(&books), node_(&node), keeper_(books) {
    draft_.projects = books.state.projects;
    draft_.departments = books.state.departments;
    draft_.users = books.state.users;
    // By which a project knows whom it must still remember as a former member.
    draft_.jobs = books.state.jobs;
    draft_.instances = books.state.instances;
    draft_.last_job = books.state.last_job;
    for (const auto& [name, project] : draft_.projects) names_[lowercase(name)] = name;
  }

  Result<> apply(const RosterRow& row) {
    auto& tally = *TRY(tally_for(row.project));
    const auto name = names_.at(lowercase(row.project));
    const auto [first, is_first] = tally.lines.try_emplace(row.member.name, row.line);
    if (!is_first) {
      return fail(Code::invalid_argument,
                  "{} is in project \"{}\" on line {} too.\nKeep one row of the two.",
                  printable(row.member.name), name, first->second);
    }
    if (row.quota && tally.quota && row.quota != tally.quota) {
      return fail(Code::invalid_argument,
                  "an earlier row gives project \"{}\" a quota of {}.\nGive it the same in each of "
                  "its rows, or in one alone.",
                  name, to_text(*tally.quota));
    }
    if (row.quota && !tally.quota) TRY(set_quota(name, *(tally.quota = row.quota)));
    tally.wanted += row.member.limit.value_or(gpus(1));

    const auto& before = draft_.projects.at(name).members;
    MemberEdit edit;
    if (row.member.limit) edit.limit = row.member.limit;
    // A list that is imported again must not undo what a manager has added since.
    const auto& imported = keeper_.balance_of(name).imported;
    const auto present = std::ranges::find(before, row.member.name, &Member::name);
    const bool is_as_before = imported.contains(row.listed_as) &&
                              imported.at(row.listed_as) == row.credits &&
                              present != before.end() && present->credits;
    if (row.credits && !is_as_before) edit.credits = row.credits;
    auto project = TRY(add_member(*caller_, name, row.member, draft_, edit));
    if (project.members.size() > before.size()) {
      ++tally.effect.members_added;
    } else if (!std::ranges::equal(project.members, before, {}, &Member::limit, &Member::limit)) {
      ++tally.effect.limits_changed;
    }
    draft_.apply(std::move(project));
    if (!row.member.id) strangers_.push_back(row.member.name);
    return row.credits ? grant(name, row.listed_as, *row.credits, tally.effect) : Result<>();
  }

  Result<RosterImport> finish() && {
    RosterImport done;
    for (auto& [name, tally] : tallies_) {
      if (tally.effect.is_new && !tally.quota)
        TRY(set_quota(name, std::min(tally.wanted, node_->all_gpus())));
      tally.effect.project = draft_.projects.at(name);
      done.changes.emplace_back(tally.effect.project);
      done.effects.push_back(std::move(tally.effect));
    }
    done.warnings = warnings();
    for (const auto& effect : done.effects) add_warnings(effect.project, done.warnings);
    std::ranges::move(std::move(keeper_).changes(), std::back_inserter(done.changes));
    return done;
  }

 private:
  struct Tally {
    RosterEffect effect;
    /// By member.
    std::map<std::string, std::int64_t> lines;
    std::optional<MilliGpus> quota;
    MilliGpus wanted;
  };

  Result<Tally*> tally_for(const std::string& typed) {
    if (const auto known = names_.find(lowercase(typed)); known != names_.end())
      return &tallies_[known->second];
    draft_.apply(TRY(create_project(*caller_, typed, {}, draft_, *node_, books_->moment.now)));
    names_[lowercase(typed)] = typed;
    return &(tallies_[typed] = {.effect = {.is_new = true}});
  }

  Result<> set_quota(const std::string& name, MilliGpus quota) {
    draft_.apply(TRY(edit_project(*caller_, name, {.amounts = {.quota = quota}}, draft_, *node_)));
    return {};
  }

  Result<> grant(const std::string& project, const std::string& member, Credits in_all,
                 RosterEffect& effect) {
    const auto& imported = keeper_.balance_of(project).imported;
    const auto earlier = imported.find(member);
    const auto more = in_all - (earlier == imported.end() ? Credits{} : earlier->second);
    if (more < Credits{}) ++lowered_;
    if (earlier != imported.end() && more <= Credits{}) return {};
    keeper_.grant(project, more, caller_->name, "imported for " + member);
    keeper_.balance_of(project).imported[member] = in_all;
    effect.granted += more;
    has_granted_ = true;
    return check_not_overfull(keeper_.balance_of(project));
  }

  void add_warnings(const Project& project, std::vector<std::string>& all) {
    if (const auto balance = keeper_.balance_of(project.name).credits;
        balance && *balance <= Credits{}) {
      all.push_back(
          fmt::format("project \"{0}\" has no credits, and so does no GPU work. For one that is "
                      "never stopped: tranche credits close {0}",
                      project.name));
    }
    const auto limit = project.limit.value_or(project.quota.value_or(no_limit));
    if (std::ranges::any_of(project.members,
                            [&](const Member& each) { return each.limit > limit; })) {
      all.push_back(
          fmt::format("a member's limit is over the {1} that project \"{0}\" may hold. To raise "
                      "that: tranche project set {0} --quota N",
                      project.name, to_text(limit)));
    }
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    constexpr std::size_t most_named = 10;
    std::vector<std::string> all;
    const auto promised = Entitlements(draft_, node_->all_gpus()).promised();
    if (promised >= node_->all_gpus()) {
      const auto& by_default = draft_.projects.at(std::string(default_project));
      if (promised > node_->all_gpus()) {
        all.push_back(
            fmt::format("the quotas add up to {} GPUs, and the server has {}, so each is "
                        "guaranteed less, in proportion.",
                        to_text(promised), to_text(node_->all_gpus())));
      }
      if (!by_default.quota && !by_default.limit && !by_default.closed)
        all.emplace_back(
            "no GPU is left for the default project. Let it borrow: tranche project set default "
            "--limit N");
    }
    if (!strangers_.empty()) {
      auto named = strangers_;
      named.resize(std::min(named.size(), most_named));
      all.push_back(fmt::format("the server has no account yet for {}: {}{}.",
                                counted(strangers_.size(), "user"), join(named, ", "),
                                strangers_.size() > most_named ? " and more" : ""));
    }
    if (lowered_ > 0) {
      all.push_back(
          fmt::format("an earlier import granted more for {}, and none is taken back. To do that: "
                      "tranche credits revoke",
                      counted(lowered_, "row")));
    }
    if (auto unpriced = warning_about_prices(books_->state, *node_, books_->moment.now);
        has_granted_ && !unpriced.empty())
      all.push_back(std::move(unpriced));
    return all;
  }

  const Caller* caller_;
  const billing::Books* books_;
  const Node* node_;
  billing::Bookkeeper keeper_;
  /// Only projects, departments and work.
  State draft_;
  /// By the same in lower case.
  std::map<std::string, std::string> names_;
  std::map<std::string, Tally> tallies_;
  std::vector<std::string> strangers_;
  std::size_t lowered_ = 0;
  bool has_granted_ = false;
};

}  // namespace

Result<RosterImport> import_roster(const Caller& caller, std::span<const RosterRow> rows,
                                   const billing::Books& books, const Node& node) {
  TRY(check_administrator(caller, "import a list"));
  Importer importer(caller, books, node);
  for (const auto& row : rows) TRY(about(fmt::format("line {}", row.line), importer.apply(row)));
  return std::move(importer).finish();
}

}  // namespace tranche::control

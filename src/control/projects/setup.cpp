#include "control/projects/setup.h"

#include "billing/prices.h"
#include "control/auth/access.h"
#include "control/fleet/window_commands.h"
#include "control/fleet/windows.h"
#include "control/instances/logins.h"
#include "control/projects/department_commands.h"

namespace tranche::control {
namespace {

/// Each step sees those before it, and yields a change only if it makes a difference.
class Applier {
 public:
  Applier(const Caller& caller, const Setup& setup, const Snapshot& snapshot, Time now)
      : caller_(&caller),
        setup_(&setup),
        snapshot_(&snapshot),
        now_(now),
        state_(snapshot.state()) {}

  Result<AppliedSetup> run() && {
    const auto before = setup_in(state_, calendar(), now_);
    for (const auto& part : setup_->departments) TRY(about(part.place, apply(part)));
    for (const auto& part : setup_->projects) TRY(apply(part));
    TRY(apply_prices());
    TRY(apply_windows());
    if (setup_->prunes) TRY(about("--prune", prune()));
    const auto after = setup_in(state_, calendar(), now_);
    done_.differences = differences(before, after);
    for (const auto& section : after) {
      if (!named_.contains(section.title) && section.title != "project default")
        done_.kept.push_back(section.title);
    }
    return std::move(done_);
  }

 private:
  [[nodiscard]] const Calendar& calendar() const { return snapshot_->settings().calendar; }

  [[nodiscard]] SchedulerInput input() const {
    const auto real = snapshot_->scheduler_input(now_);
    return {state_, real.cluster, real.conditions, real.workload_profile, real.policy, now_};
  }

  void record(Change change) {
    state_.apply(change);
    done_.changes.push_back(std::move(change));
  }

  Result<> name(const std::string& title) {
    if (named_.insert(title).second) return {};
    return fail(Code::invalid_argument, "{} is in the file twice.\nKeep one of the two.",
                printable(title));
  }

  Result<> apply(const Setup::DepartmentPart& part) {
    const auto before = state_.departments.find(part.name);
    const bool is_new = before == state_.departments.end();
    auto after = TRY(is_new ? create_department(*caller_, part.name, part.edit, state_, now_)
                            : edit_department(*caller_, part.name, part.edit, state_));
    TRY(name(section_of(after).title));
    if (is_new || section_of(after) != section_of(before->second)) record(std::move(after));
    return {};
  }

  Result<Project> edited_project(const Setup::ProjectPart& part) {
    const auto before = state_.projects.find(part.name);
    if (before == state_.projects.end())
      return create_project(*caller_, part.name, part.edit, state_, snapshot_->node(), now_);
    auto edit = part.edit;
    for (const auto& [model, limit] : before->second.model_limits) {
      if (setup_->prunes) edit.model_limits.try_emplace(model);
      // The cards of that model may have left since.
      if (edit.model_limits.contains(model) && edit.model_limits.at(model) == limit)
        edit.model_limits.erase(model);
    }
    return edit_project(*caller_, part.name, edit, state_, snapshot_->node());
  }

  /// Returns whether it changed anything. The project is recorded once, after all its members.
  Result<bool> apply(const Setup::MemberPart& part, const std::string& project_name) {
    const auto& project = state_.projects.at(project_name);
    const auto present = std::ranges::find_if(project.members, [&](const Member& each) {
      return each.name == part.member.name ||
             (each.id && each.id == part.member.id && each.is_group() == part.member.is_group());
    });
    auto wanted = present != project.members.end() ? *present : part.member;
    TRY(name(section_of(wanted, project).title));
    wanted.limit = part.edit.limit.value_or(wanted.limit);
    wanted.credits = part.edit.credits.value_or(wanted.credits);
    wanted.budget = part.edit.budget.value_or(wanted.budget);
    wanted.manages = part.edit.manages.value_or(wanted.manages);
    if (present != project.members.end() && present->through.empty() &&
        section_of(wanted, project) == section_of(*present, project))
      return false;
    const bool is_a_stranger = present == project.members.end() && !part.member.id &&
                               !part.member.is_group() &&
                               snapshot_->node().can(Capability::local_callers);
    state_.apply(TRY(add_member(*caller_, project_name, part.member, state_, part.edit)));
    if (is_a_stranger) {
      done_.warnings.push_back(
          fmt::format("{}: the server has no account yet for {}.", part.place, part.member.name));
    }
    return true;
  }

  Result<> apply(const Setup::ProjectPart& part) {
    auto project = TRY(about(part.place, edited_project(part)));
    TRY(about(part.place, name(section_of(project).title)));
    bool has_changed = !state_.projects.contains(part.name) ||
                       section_of(project) != section_of(state_.projects.at(part.name));
    state_.apply(std::move(project));
    for (const auto& member : part.members)
      has_changed = TRY(about(member.place, apply(member, part.name))) || has_changed;
    if (!has_changed) return {};
    done_.changes.emplace_back(state_.projects.at(part.name));
    return {};
  }

  /// Does nothing if that is the price then anyway.
  Result<> set(PriceOrder order) {
    const auto from = order.from ? calendar().start_of(*order.from) : now_;
    const auto* then = billing::price_at(state_.prices, order.subject, from);
    const auto before = then != nullptr ? *then : Price{};
    if (!order.reserved_per_hour && !setup_->prunes && order.per_hour == before.per_hour)
      order.reserved_per_hour = before.reserved_per_hour;
    const auto price = TRY(set_price(*caller_, order, calendar(), now_));
    if (price.per_hour != before.per_hour || price.reserved_per_hour != before.reserved_per_hour)
      record(price);
    return {};
  }

  Result<> apply_prices() {
    const auto today = calendar().day_of(now_);
    // Of those whose days have come, only the last counts.
    std::map<std::pair<std::string, std::optional<Day>>, const Setup::PricePart*> wanted;
    for (const auto& part : setup_->prices) {
      const auto& order = part.order;
      auto& chosen = wanted[{order.subject, order.from > today ? order.from : std::nullopt}];
      if (chosen != nullptr && chosen->order.from == order.from)
        return fail(Code::invalid_argument,
                    "{}: the price of {} is in the file twice.\nKeep one of the two.", part.place,
                    order.subject);
      if (chosen == nullptr || chosen->order.from < order.from) chosen = &part;
    }
    for (const auto& [subject, dated] : setup_->prunes ? state_.prices : Prices()) {
      wanted.try_emplace({subject, std::nullopt});
      for (auto later = dated.upper_bound(now_); later != dated.end(); ++later)
        wanted.try_emplace({subject, calendar().day_of(later->first)});
    }
    PriceOrder last;
    for (const auto& [key, part] : wanted) {
      // No price is ever deleted, so one that is pruned is made the same as the one before it.
      if (part != nullptr || !key.second)
        last = part != nullptr ? part->order : PriceOrder{key.first};
      last.from = key.second;
      TRY(about(part != nullptr ? part->place : "--prune", set(last)));
      named_.insert("price of " + key.first + (key.second ? " from " + to_text(*key.second) : ""));
    }
    return {};
  }

  Result<> add(const Window& order) {
    Draft draft(input());
    if (order.is_drain()) {
      TRY(plan_drain(draft, *caller_, TRY(find_part(*snapshot_, order.node, order.card)), order,
                     calendar()));
    } else {
      TRY(create_reservation(draft, *caller_, order, calendar()));
    }
    for (const auto& change : draft.changes()) record(change);
    return {};
  }

  /// All that go are taken away before any is added, so that two can change places.
  Result<> apply_windows() {
    std::map<std::string, Window> present;
    for (const auto& [own, window] : state_.windows)
      present[section_of(window, calendar(), now_).title] = window;
    std::vector<const Setup::WindowPart*> added;
    for (const auto& part : setup_->windows) {
      const auto section = section_of(part.order, calendar(), now_);
      if (!occurrence_of(part.order, calendar(), now_)) {
        done_.warnings.push_back(
            fmt::format("{}: {} is over, and was left out.", part.place, section.title));
        continue;
      }
      TRY(about(part.place, name(section.title)));
      const auto before = present.extract(section.title);
      if (!before.empty() && section_of(before.mapped(), calendar(), now_) == section) continue;
      if (!before.empty()) record(DeletedWindow{before.mapped().name});
      added.push_back(&part);
    }
    if (setup_->prunes) {
      for (const auto& [title, window] : present) record(DeletedWindow{window.name});
    }
    for (const auto* part : added) TRY(about(part->place, add(part->order)));
    return {};
  }

  Result<> prune_members_of(const Project& project) {
    bool has_changed = false;
    for (const auto& member : project.members) {
      if (!member.through.empty() || named_.contains(section_of(member, project).title)) continue;
      state_.apply(TRY(remove_member(*caller_, project.name, member, state_)));
      has_changed = true;
    }
    if (has_changed) done_.changes.emplace_back(state_.projects.at(project.name));
    return {};
  }

  Result<> prune() {
    for (const auto projects = state_.projects; const auto& [own, project] : projects) {
      if (own == default_project || named_.contains(section_of(project).title)) {
        TRY(prune_members_of(project));
        continue;
      }
      const auto real = snapshot_->books(now_);
      if (const auto left = state_.balance_of(own).credits; left > Credits{}) {
        done_.warnings.push_back(fmt::format("the {} credits of project \"{}\" go with it.",
                                             to_text(left.value_or(Credits{})), own));
      }
      for (auto& change : TRY(delete_with_belongings(
               *caller_, own, {state_, calendar(), real.moment, real.exits})))
        record(std::move(change));
    }
    for (const auto departments = state_.departments; const auto& [own, department] : departments) {
      if (!named_.contains(section_of(department).title))
        record(TRY(delete_department(*caller_, own, state_)));
    }
    return {};
  }

  const Caller* caller_;
  const Setup* setup_;
  const Snapshot* snapshot_;
  Time now_;
  State state_;
  /// The titles of what the file has.
  std::set<std::string> named_;
  AppliedSetup done_;
};

}  // namespace

Result<AppliedSetup> apply_setup(const Caller& caller, const Setup& setup, const Snapshot& snapshot,
                                 Time now) {
  TRY(check_administrator(caller, "apply a set-up"));
  return Applier(caller, setup, snapshot, now).run();
}

Result<std::vector<Change>> delete_with_belongings(const Caller& caller, const std::string& project,
                                                   const billing::Books& books) {
  const auto deleted = TRY(delete_project(caller, project, books.state));
  billing::Bookkeeper keeper(books);
  keeper.close_account(project, caller.name);
  auto changes = std::move(keeper).changes();
  std::ranges::move(without_logins_of(project, books.state), std::back_inserter(changes));
  changes.emplace_back(deleted);
  return changes;
}

}  // namespace tranche::control

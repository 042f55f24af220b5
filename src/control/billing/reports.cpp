#include "control/billing/reports.h"

#include <algorithm>

#include "control/auth/access.h"
#include "os/clock.h"

namespace tranche::control {
namespace {

struct Readable {
  /// Absent means all.
  std::optional<std::vector<std::string>> whole;
  /// Those whose names an earlier project had, with when each was made.
  std::map<std::string, Time> since;
};

Result<std::optional<Entry>> first_entry_of(const std::string& project, store::Logs& logs) {
  auto found =
      TRY(logs.entries({.projects = std::vector{project}, .limit = 1, .from_the_oldest = true}));
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

Result<Readable> readable_by(const Caller& caller, Service& service,
                             const std::optional<std::string>& project) {
  auto& logs = logs_of(service);
  if (caller.administrator && !project) return Readable{};
  if (caller.administrator && TRY(first_entry_of(*project, logs)))
    return Readable{std::vector{*project}};
  std::map<std::string, Time> made;
  TRY(service.read([&](const Snapshot& snapshot) -> Result<> {
    if (project) TRY(project_for(caller, snapshot.state(), *project));
    for (const auto& [name, each] : snapshot.state().projects) {
      if (project.value_or(name) == name && may_use(caller, each)) made[name] = each.created_at;
    }
    return {};
  }));
  std::vector<std::string> whole;
  std::erase_if(made, [&](const auto& entry) {
    const auto first = first_entry_of(entry.first, logs);
    const bool is_the_first = first && (!*first || (*first)->at >= entry.second);
    if (is_the_first) whole.push_back(entry.first);
    return is_the_first;
  });
  return Readable{whole, made};
}

Result<std::vector<Usage>> posted(const Readable& readable, store::UsageQuery query,
                                  store::Logs& logs) {
  query.projects = readable.whole;
  auto rows = TRY(logs.usage(query));
  for (const auto& [project, since] : readable.since) {
    // The sums of its first day may have the other's in them.
    std::ranges::move(
        TRY(logs.usage({query.first_day, query.last_day, std::vector{project}, true, since})),
        std::back_inserter(rows));
  }
  return rows;
}

std::vector<Usage> running_up(const Readable& readable, const store::UsageQuery& query,
                              const Snapshot& snapshot) {
  std::vector<Usage> rows;
  const auto books = snapshot.books(os::now());
  for (const auto& [holder, open_charge] : snapshot.state().open_charges) {
    const auto& project = open_charge.rate.project;
    if (readable.whole && std::ranges::count(*readable.whole, project) == 0 &&
        !readable.since.contains(project))
      continue;
    for (const auto& entry : books.accrued(open_charge)) {
      if (query.first_day <= entry.day && entry.day <= query.last_day)
        rows.push_back(Usage::of(entry));
    }
  }
  return rows;
}

std::uint64_t entries_made(const Snapshot& snapshot) {
  return snapshot.revisions().changes.at(Change(Entry{}).index());
}

}  // namespace

store::Logs& logs_of(Service& service) {
  return *service.read([](const Snapshot& snapshot) { return &snapshot.store().logs(); });
}

Result<std::vector<Entry>> entries_for(Service& service, const Caller& caller,
                                       const std::optional<std::string>& project,
                                       store::LogQuery query) {
  const auto readable = TRY(readable_by(caller, service, project));
  auto& logs = logs_of(service);
  query.projects = readable.whole;
  auto entries = TRY(logs.entries(query));
  for (const auto& [name, since] : readable.since) {
    query.projects = std::vector{name};
    std::ranges::copy_if(TRY(logs.entries(query)), std::back_inserter(entries),
                         [&](const Entry& each) { return each.at >= since; });
  }
  std::ranges::sort(entries, std::greater(), &Entry::number);
  entries.resize(std::min(entries.size(), static_cast<std::size_t>(query.limit)));
  return entries;
}

Result<std::vector<billing::BalancePoint>> balance_history_for(Service& service,
                                                               const Caller& caller,
                                                               const std::string& project) {
  TRY(project_for(caller, service.snapshot()->state(), project));
  const store::LogQuery latest{.projects = std::vector{project}, .limit = 1000};
  auto& logs = logs_of(service);
  const auto before = service.read(entries_made);
  auto entries = TRY(logs.entries(latest));
  std::vector<Entry> accrued;
  const auto now = TRY(service.read([&](const Snapshot& snapshot) -> Result<Time> {
    // What is posted between the two reads would be in neither.
    if (entries_made(snapshot) != before) entries = TRY(logs.entries(latest));
    const auto books = snapshot.books(os::now());
    for (const auto& [holder, open_charge] : snapshot.state().open_charges) {
      if (open_charge.rate.project == project)
        std::ranges::move(books.accrued(open_charge), std::back_inserter(accrued));
    }
    return books.moment.now;
  }));
  return billing::balance_history(entries, accrued, now);
}

Result<std::vector<Usage>> usage_for(Service& service, const Caller& caller,
                                     const std::optional<std::string>& project,
                                     store::UsageQuery query) {
  const auto readable = TRY(readable_by(caller, service, project));
  auto& logs = logs_of(service);
  // What is posted between the two reads would be in both or neither. It is read again, for just
  // the days that can have changed.
  const auto settled = service.read([](const Snapshot& snapshot) {
    auto since = os::now();
    for (const auto& [holder, open_charge] : snapshot.state().open_charges)
      since = std::min(since, open_charge.since);
    return snapshot.settings().calendar.day_of(since);
  });
  auto past = query;
  past.last_day = std::min(query.last_day, to_text(settled - std::chrono::days(1)));
  query.first_day = std::max(query.first_day, to_text(settled));
  auto rows = TRY(posted(readable, past, logs));
  const auto before = service.read(entries_made);
  auto recent = TRY(posted(readable, query, logs));
  TRY(service.read([&](const Snapshot& snapshot) -> Result<> {
    if (entries_made(snapshot) != before) recent = TRY(posted(readable, query, logs));
    std::ranges::move(running_up(readable, query, snapshot), std::back_inserter(recent));
    return {};
  }));
  std::ranges::move(recent, std::back_inserter(rows));
  return rows;
}

}  // namespace tranche::control

#include "store/job_search.h"

#include "core/json.h"

namespace tranche::store {
namespace {

std::int64_t number_of(JobId id) {
  return static_cast<std::int64_t>(id);
}

/// Whether nothing but whose they are narrows it, among all the jobs that there have been.
bool is_of_the_past(const JobQuery& query) {
  return query.with_finished && !query.name && !query.among;
}

Search search_for(const JobQuery& query, std::optional<std::uint32_t> uid, const Dialect& dialect) {
  Search search{"SELECT id, document FROM jobs WHERE instance = ''"};
  const auto where = [&](std::string_view condition, auto... values) {
    search.statement += fmt::format(" AND {}", condition);
    (search.parameters.emplace_back(std::move(values)), ...);
  };
  // A column in an expression is not looked up in its index, which leaves a narrower one.
  const bool by_index = is_of_the_past(query);
  if (!query.with_finished) where("finished = 0");
  if (query.project)
    where(by_index && !query.user ? "project = ?" : "project || '' = ?", *query.project);
  if (query.user) where(by_index ? "owner = ?" : "owner || '' = ?", *query.user);
  if (uid) where("uid = ?", std::int64_t{*uid});
  if (query.name) where("name <> '' AND name = ?", *query.name);
  if (query.before) where("id < ?", number_of(*query.before));
  if (query.likely_state)
    where("state IN ('', ?)", std::string(name_in(job_state_names, *query.likely_state)));
  if (const auto since = query.likely_unfinished_at)
    where("(finished_at IS NULL OR finished_at >= ?)", since->time_since_epoch().count());
  if (query.likely_word)
    where("lower('job-' || id || document) LIKE ?", '%' + *query.likely_word + '%');
  if (query.among)
    where("id BETWEEN ? AND ?", number_of(query.among->first), number_of(query.among->last));
  if (const auto& reach = query.reach) {
    where(fmt::format("(uid + 0 = ? OR project || '' IN ({}))", dialect.elements),
          reach->uid ? std::int64_t{*reach->uid} : -1, to_text(Json(reach->projects)));
  }
  search.statement += " ORDER BY id DESC LIMIT ?";
  search.parameters.emplace_back(query.limit);
  return search;
}

}  // namespace

std::vector<Search> searches_for(const JobQuery& query, const Dialect& dialect) {
  const auto& reach = query.reach;
  if (!reach || !is_of_the_past(query) || query.project || query.user)
    return {search_for(query, std::nullopt, dialect)};
  auto part = query;
  part.reach.reset();
  std::vector<Search> searches;
  if (reach->uid) searches.push_back(search_for(part, reach->uid, dialect));
  for (const auto& project : reach->projects) {
    part.project = project;
    searches.push_back(search_for(part, std::nullopt, dialect));
  }
  return searches;
}

}  // namespace tranche::store

#include "api/bodies/windows.h"

#include "core/json.h"
#include "core/text.h"

namespace tranche::api {
namespace {

Result<std::optional<int>> count_in(const Json& body, const char* key) {
  const auto& value = at(body, key);
  if (value.is_null()) return std::nullopt;
  const auto text = value.is_string() ? value.get<std::string>() : to_text(value);
  if (const auto count = parse_integer<int>(trim(text)); count >= 0) return count;
  return about<std::optional<int>>(
      key, fail(Code::invalid_argument, "\"{}\" is not a count.\nWrite a whole number.",
                printable(text)));
}

Result<bool> is_weekly(const std::string& repeat) {
  const auto word = lowercase(trim(repeat));
  if (word == "weekly" || word == "never" || word == "none") return word == "weekly";
  return fail(Code::invalid_argument, "\"{}\" is no way to repeat.\nWrite weekly, or leave it out.",
              printable(repeat));
}

}  // namespace

Result<Window> window_in(const Json& body, const Catalog& catalog, const Calendar& calendar,
                         Time now, Dates dates) {
  const auto text = [&](const char* key) { return optional_at<std::string>(body, key); };
  const auto duration = text("duration");
  if (!duration) return fail_at("duration", "a window needs an end.\nAdd --duration, such as 2h.");
  if (std::ranges::count(*duration, ':') == 1 && duration->find('-') == std::string::npos) {
    return fail_at("duration", "\"{}\" could be hours or minutes.\nWrite it like 2h or 1h30m.",
                   printable(*duration));
  }
  const auto start =
      TRY(about("start", parse_time(text("start").value_or("now"), Tense::future, calendar, now)));
  if (dates == Dates::required && !start.is_absolute) {
    return fail_at("start",
                   "in a file this needs a full date, so that it always means the same.\nWrite it "
                   "like \"{}\".",
                   to_text(calendar.zone.local_of(start.time)));
  }
  Window window{.name = text("name").value_or(""),
                .project = text("project").value_or(""),
                .start = std::chrono::floor<std::chrono::seconds>(start.time),
                .duration = TRY(about("duration", parse_duration(*duration))),
                .is_weekly = TRY(about("repeat", is_weekly(text("repeat").value_or("never")))),
                .zone = start.zone,
                .gpus = TRY(count_in(body, "gpus")).value_or(0),
                .node = text("node").value_or(""),
                .card = TRY(count_in(body, "card")),
                .reason = text("reason").value_or("")};
  if (const auto model = text("gpu_model")) window.gpu_model = catalog.canonical_name(*model);
  if (body.contains("project") && window.project.empty())
    return fail_at("project", "a reservation is for a project.\nName one: tranche project list");
  return window;
}

Result<std::optional<Time>> begin_in(const Json& body, const Calendar& calendar, Time now) {
  const auto text = optional_at<std::string>(body, "begin");
  if (!text) return std::nullopt;
  const auto begin = TRY(about("begin", parse_time(*text, Tense::future, calendar, now))).time;
  // A time that is typed to the minute may be that much behind.
  if (begin >= now - std::chrono::minutes(1)) return begin;
  return fail_at("begin", "{} is past.\nGive a later --begin, or none to start at once.",
                 to_text(begin, calendar.zone));
}

}  // namespace tranche::api

#include "control/jobs/array_spec.h"

#include <set>

#include "core/text.h"

namespace tranche::control {
namespace {

/// Cuts `mark` and what follows off the text, and returns what followed, or `otherwise`.
std::string_view cut_off(std::string_view& text, char mark, std::string_view otherwise) {
  const auto at = text.find(mark);
  if (at == std::string_view::npos) return otherwise;
  const auto rest = text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

std::int64_t number_or_minus_one(std::string_view text) {
  return parse_integer<int>(trim(text)).value_or(-1);
}

}  // namespace

Result<ArraySpec> parse_array(std::string_view text) {
  const auto malformed = fail(Code::invalid_argument,
                              "\"{}\" is not a list of tasks.\nWrite it like 0-99, 1,3,5-7 or "
                              "0-15:4, and add %8 to run 8 at a time.",
                              printable(text.substr(0, 100)));
  ArraySpec spec;
  if (text.find('%') != std::string_view::npos) {
    spec.most_at_once = static_cast<int>(number_or_minus_one(cut_off(text, '%', "")));
    if (spec.most_at_once < 1) return malformed;
  }
  std::set<std::int64_t> indexes;
  std::size_t named = 0;
  for (auto range : split(text, ',')) {
    const auto step = number_or_minus_one(cut_off(range, ':', "1"));
    const auto last = number_or_minus_one(cut_off(range, '-', range));
    const auto first = number_or_minus_one(range);
    if (first < 0 || last < first || step < 1) return malformed;
    named += static_cast<std::size_t>((last - first) / step + 1);
    if (named > most_tasks) {
      return fail(Code::too_large,
                  "an array has at most {} tasks.\nGive each task more of the work.", most_tasks);
    }
    for (auto index = first; index <= last; index += step) indexes.insert(index);
  }
  if (indexes.empty()) return malformed;
  spec.indexes.assign(indexes.begin(), indexes.end());
  return spec;
}

}  // namespace tranche::control

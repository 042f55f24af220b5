#include "metrics/exposition.h"

#include "core/json.h"
#include "core/text.h"

namespace tranche::metrics {

void Exposition::add(const Metric& metric, const Labels& labels, std::optional<double> value,
                     const char* suffix) {
  if (!value) return;
  auto& family = families_[metric.name];
  if (family.empty())
    family = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help, metric.type);
  std::vector<std::string> pairs;
  pairs.reserve(labels.size());
  // With no control characters, a JSON string has just the escapes that the format has.
  for (const auto& [name, text] : labels)
    pairs.push_back(name + '=' + to_text(Json(printable(text))));
  family += fmt::format("{}{}{{{}}} {}\n", metric.name, suffix, join(pairs, ","), *value);
}

std::string Exposition::text() const {
  std::string all;
  for (const auto& [name, family] : families_) all += family;
  return all;
}

}  // namespace tranche::metrics

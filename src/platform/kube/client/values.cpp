#include "platform/kube/client/values.h"

#include <charconv>
#include <cmath>
#include <ctime>

namespace tranche::kube {

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

std::string label_in(const Labels& labels, const std::string& key) {
  const auto found = labels.find(key);
  return found == labels.end() ? "" : found->second;
}

Labels labels_of(const Json& object) {
  Labels labels;
  for (const auto& [key, value] : at(object, "metadata", "labels").items())
    labels[key] = text_of(value);
  return labels;
}

std::optional<Time> time_of(const Json& value) {
  std::tm parts{};
  if (strptime(text_of(value).c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr) return std::nullopt;
  return Time(std::chrono::seconds(timegm(&parts)));
}

double quantity_of(const Json& value) {
  if (value.is_number()) return value.get<double>();
  const auto text = text_of(value);
  double number = 0;
  const auto* end = text.data() + text.size();
  const std::string_view suffix(std::from_chars(text.data(), end, number).ptr, end);
  if (!std::isfinite(number)) return 0;
  if (suffix.empty()) return number;
  const bool is_binary = suffix.ends_with('i');
  const auto step = std::string_view(is_binary ? "....KMGTPE" : "num.kMGTPE").find(suffix.front());
  if (step == std::string_view::npos) return 0;
  return number * std::pow(is_binary ? 1024 : 1000, static_cast<int>(step) - 3);
}

}  // namespace tranche::kube

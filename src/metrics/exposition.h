#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tranche::metrics {

/// Metrics in Prometheus's text format. Its own C++ client cannot be linked in statically.
class Exposition {
 public:
  using Labels = std::map<std::string, std::string>;

  struct Metric {
    const char* name;
    const char* help;
    const char* type = "gauge";
  };

  /// A value that is not known is left out, and never given as 0. `suffix` is for the parts of a
  /// histogram.
  void add(const Metric& metric, const Labels& labels, std::optional<double> value,
           const char* suffix = "");

  [[nodiscard]] std::string text() const;

 private:
  /// By name.
  std::map<std::string, std::string> families_;
};

}  // namespace tranche::metrics

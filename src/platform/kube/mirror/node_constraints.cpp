#include "platform/kube/mirror/node_constraints.h"

#include <algorithm>

#include "core/text.h"
#include "os/secrets.h"
#include "platform/kube/client/names.h"

namespace tranche::kube {
namespace {

bool holds(const Json& expression, const Labels& labels) {
  const auto label = labels.find(text_of(at(expression, "key")));
  const auto& test = at(expression, "operator");
  const auto& values = at(expression, "values");
  const bool exists = label != labels.end();
  if (test == "Exists" || test == "DoesNotExist") return exists == (test == "Exists");
  const bool is_listed = exists && std::ranges::count(values, Json(label->second)) > 0;
  if (test == "In" || test == "NotIn") return is_listed == (test == "In");
  if (!exists || values.empty()) return false;
  const auto has = parse_integer<std::int64_t>(label->second);
  const auto bound = parse_integer<std::int64_t>(text_of(values.front()));
  return has && bound && (test == "Gt" ? *has > *bound : *has < *bound);
}

bool matches(const Json& term, const NodeFacts& node, const Labels& labels) {
  const auto all_hold = [&](const char* list, const Labels& of) {
    return std::ranges::all_of(at(term, list), [&](const Json& each) { return holds(each, of); });
  };
  return !term.empty() && all_hold("matchExpressions", labels) &&
         all_hold("matchFields", {{"metadata.name", node.name}});
}

bool tolerates(const Json& toleration, const Taint& taint) {
  const auto is_open_or = [&](const char* field, const std::string& value) {
    const auto text = text_of(at(toleration, field));
    return text.empty() || text == value;
  };
  return is_open_or("key", taint.key) && is_open_or("effect", taint.effect) &&
         (at(toleration, "operator") == "Exists" ||
          text_of(at(toleration, "value")) == taint.value);
}

}  // namespace

std::string NodeConstraints::text_in(const Json& spec, bool needs_a_claim) {
  return to_text(
      Json{{"claim", needs_a_claim},
           {"selector", at(spec, "nodeSelector")},
           {"any_of", at(spec, "affinity", "nodeAffinity",
                         "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")},
           {"tolerations", at(spec, "tolerations")}});
}

std::string NodeConstraints::name_of(const std::string& text) {
  return text.empty() ? "" : os::hash_hex(text).substr(0, 15);
}

Json own_tolerations(const Settings& settings) {
  auto all = Json::array();
  for (const auto& each : settings.tolerations) {
    const auto equals = each.find('=');
    all.push_back(equals == std::string::npos
                      ? Json{{"key", each}, {"operator", "Exists"}}
                      : Json{{"key", each.substr(0, equals)}, {"value", each.substr(equals + 1)}});
  }
  return all;
}

NodeConstraints::NodeConstraints(const std::string& text) {
  constraints_ = parse_json(text);
}

NodeConstraints::NodeConstraints(const Settings& settings) {
  constraints_["tolerations"] = own_tolerations(settings);
}

bool NodeConstraints::are_met_by(const NodeFacts& node, const Labels& labels,
                                 const std::string& layout) const {
  // The plugin has no part in cards that are cut on demand, and claims none in a fixed layout.
  const auto& needs_a_claim = at(constraints_, "claim");
  if (needs_a_claim == false && layout == "auto") return false;
  if (needs_a_claim == true && layout != "auto" && layout != "off") return false;
  for (const auto& [key, value] : at(constraints_, "selector").items()) {
    if (!labels.contains(key) || value != labels.at(key)) return false;
  }
  const auto is_tolerated = [&](const Taint& taint) {
    return std::ranges::any_of(at(constraints_, "tolerations"),
                               [&](const Json& each) { return tolerates(each, taint); });
  };
  const auto& any_of = at(constraints_, "any_of");
  return std::ranges::all_of(node.taints, is_tolerated) &&
         (any_of.is_null() || std::ranges::any_of(any_of, [&](const Json& each) {
            return matches(each, node, labels);
          }));
}

std::string NodeConstraints::value_of(const char* label) const {
  for (const auto& term : at(constraints_, "any_of")) {
    for (const auto& each : at(term, "matchExpressions")) {
      if (at(each, "key") == label && at(each, "operator") == "In" && !at(each, "values").empty())
        return text_of(at(each, "values").front());
    }
  }
  return text_of(at(constraints_, "selector", label));
}

}  // namespace tranche::kube

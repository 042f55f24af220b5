#include "api/router/description.h"

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "core/text.h"
#include "embedded/openapi_json.h"

namespace tranche::api {
namespace {

using Adapter = valijson::adapters::NlohmannJsonAdapter;

/// A request's schema is a component of its own, and refers to no other.
void add_body(Operation& operation, const Json& body, const Json& description) {
  const auto reference = body["content"]["application/json"]["schema"]["$ref"].get<std::string>();
  const auto& component = description.at(Json::json_pointer(reference.substr(1)));
  auto schema = std::make_shared<valijson::Schema>();
  valijson::SchemaParser().populateSchema(Adapter(component), *schema);
  operation.body_schema = schema;
  operation.keys = component.at("properties");
}

/// What is wrong with a value, by the rules of its key. Empty if it is none of the usual things.
std::string fault_of(const Json& value, const Json& rules) {
  const auto breaks = [&](const char* bound, auto is_past, const Json& amount) {
    return rules.contains(bound) && is_past(amount, rules[bound]);
  };
  if (value.is_number() && rules.value("type", Json()) == "integer" && !value.is_number_integer())
    return fmt::format("{} is not a whole number.\nWrite one.", to_text(value));
  if (value.is_number() && breaks("minimum", std::less(), value))
    return fmt::format("{} is too small.\nWrite {} or more.", to_text(value),
                       to_text(rules["minimum"]));
  if (value.is_number() && breaks("maximum", std::greater(), value))
    return fmt::format("{} is too large.\nWrite {} or less.", to_text(value),
                       to_text(rules["maximum"]));
  if (!value.is_string()) return {};
  const auto length = characters_in(value.get_ref<const std::string&>());
  if (length == 0 && breaks("minLength", std::less(), length)) return "it is empty.\nFill it in.";
  if (!breaks("maxLength", std::greater(), length)) return {};
  return fmt::format("it has {} characters, and may have {}.\nShorten it.", length,
                     to_text(rules["maxLength"]));
}

/// The validator's own words name a constraint, so the usual mistakes get plainer ones.
Result<Json> refusal_of(const valijson::ValidationResults::Error& error, const Json& body,
                        const Operation& operation) {
  const auto refuse = [&](const std::string& what) -> Result<Json> {
    return fail(Code::invalid_argument, "{}\nSee {} in /v1/openapi.json.", printable(what),
                operation.id);
  };
  if (!body.is_object()) return refuse("the body is not a JSON object.");
  const auto& keys = operation.keys;
  for (const auto& [key, value] : body.items()) {
    if (!keys.contains(key)) return refuse(fmt::format("the body has an unknown key \"{}\".", key));
    if (const auto fault = fault_of(value, keys[key]); !fault.empty())
      return about<Json>(key, fail(Code::invalid_argument, "{}", fault));
    if (error.context.size() == 2 && error.context[1] == '[' + key + ']' &&
        error.description.find("'type'") != std::string::npos) {
      return at_field(key, refuse(fmt::format("{} must be of type {}, and is a {}.", key,
                                              to_text(keys[key]["type"]), value.type_name())));
    }
  }
  return refuse(fmt::format("the body{}: {}",
                            join({error.context.begin() + 1, error.context.end()}, ""),
                            error.description));
}

}  // namespace

std::string_view description_text() {
  return embedded::openapi_json;
}

std::vector<Operation> described_operations() {
  const auto description = parse_json(description_text());
  std::vector<Operation> operations;
  for (const auto& [path, methods] : description.at("paths").items()) {
    const auto segments = split(path, '/');
    for (const auto& [method, details] : methods.items()) {
      if (method == "parameters") continue;
      operations.push_back({
          .id = details.at("operationId"),
          .method = method,
          .path = {segments.begin(), segments.end()},
          .is_public = details.contains("security"),
          .is_open = details.contains("security") && details["security"].empty(),
      });
      if (!details.contains("requestBody")) continue;
      const auto& body = details["requestBody"];
      operations.back().takes_bytes = body["content"].contains("application/octet-stream");
      if (!operations.back().takes_bytes) add_body(operations.back(), body, description);
    }
  }
  return operations;
}

Result<Json> Operation::read_body(std::string_view text) const {
  if (!body_schema) return Json();
  auto body = parse_shallow_json(text);
  if (body.is_discarded()) {
    return fail(Code::invalid_argument,
                "the body is not JSON, or is nested more than {} deep.\nSend one JSON object, in "
                "UTF-8.",
                deepest_nesting);
  }

  valijson::ValidationResults results;
  if (valijson::Validator().validate(*body_schema, Adapter(body), &results)) return body;
  valijson::ValidationResults::Error first;
  results.popError(first);
  return refusal_of(first, body, *this);
}

}  // namespace tranche::api

#include "store/documents.h"

#include <stdexcept>

#include "core/json.h"

namespace tranche::store {
namespace {

// Each `fields` lists a type's stored names once, for both directions.

// clang-format off
void fields(UnixIdentity& it, auto field) {
  field("uid", it.uid); field("gid", it.gid); field("groups", it.groups);
}
void fields(Request& it, auto field) {
  field("gpus", it.gpus); field("gpu_model", it.gpu_model); field("gpu_bytes", it.gpu_memory);
  field("millicpus", it.cpus); field("bytes", it.memory);
  field("time_limit_ms", it.time_limit); field("grace_ms", it.grace);
}
void fields(Slice& it, auto field) {
  field("card", it.card); field("model", it.model); field("kind", it.kind);
  field("bytes", it.memory); field("milligpus", it.counts);
}
void fields(Grant& it, auto field) {
  field("slices", it.slices); field("millicpus", it.cpus); field("bytes", it.memory);
}
void fields(Attempt& it, auto field) {
  field("number", it.number); field("grant", it.grant); field("boot_id", it.boot_id);
  field("started_at", it.started_at);
}
void fields(Stop& it, auto field) {
  field("reason", it.reason); field("message", it.message); field("kill_at", it.kill_at);
}
void fields(Outcome& it, auto field) {
  field("reason", it.reason); field("message", it.message); field("exit_code", it.exit_code);
  field("at", it.at);
}
void fields(Job& it, auto field) {
  field("id", it.id); field("name", it.name); field("project", it.project); field("user", it.user);
  field("identity", it.identity); field("command", it.command); field("directory", it.directory);
  field("home", it.home); field("context", it.context); field("attached", it.attached);
  field("request", it.request); field("submitted_at", it.submitted_at);
  field("attempt", it.attempt); field("stop", it.stop); field("outcome", it.outcome);
}
void fields(Member& it, auto field) {
  field("name", it.name); field("id", it.id); field("joined", it.joined);
}
void fields(Project& it, auto field) {
  field("name", it.name); field("quota", it.quota); field("limit", it.limit);
  field("model_limits", it.model_limits); field("members", it.members);
}
void fields(Token& it, auto field) {
  field("id", it.id); field("hash", it.hash); field("user", it.user); field("uid", it.uid);
  field("administrator", it.administrator); field("created_at", it.created_at);
}
void fields(Setting& it, auto field) {
  field("key", it.key); field("value", it.value);
}
// clang-format on

template <typename T>
concept Record = requires(T& value) { fields(value, [](const char*, auto&) {}); };

constexpr const auto& names_of(SliceKind /*tag*/) {
  return slice_kind_names;
}
constexpr const auto& names_of(EndReason /*tag*/) {
  return end_reason_names;
}

template <typename T>
concept Named = requires(T value) { names_of(value); };

template <typename T, template <typename...> typename Template>
constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
Json encode(T& value) {
  if constexpr (Record<T>) {
    Json object;
    fields(value, [&](const char* name, auto& field) { object[name] = encode(field); });
    return object;
  } else if constexpr (Named<T>) {
    return name_in(names_of(value), value);
  } else if constexpr (is_a<T, std::optional>) {
    return value ? encode(*value) : Json();
  } else if constexpr (is_a<T, std::vector>) {
    auto array = Json::array();
    for (auto& element : value) array.push_back(encode(element));
    return array;
  } else if constexpr (is_a<T, std::map>) {
    auto object = Json::object();
    for (auto& [key, element] : value) object[key] = encode(element);
    return object;
  } else if constexpr (is_a<T, Quantity>) {
    return value.count;
  } else if constexpr (std::is_same_v<T, Duration>) {
    return value.count();
  } else if constexpr (std::is_same_v<T, Time>) {
    return value.time_since_epoch().count();
  } else {
    return value;
  }
}

template <typename T>
void decode(const Json& json, T& value) {
  if constexpr (Record<T>) {
    fields(value, [&](const char* name, auto& field) { decode(json.value(name, Json()), field); });
  } else if constexpr (Named<T>) {
    const auto named = value_in(names_of(value), json.get<std::string>());
    if (!named) throw std::out_of_range("unknown name " + to_text(json));
    value = *named;
  } else if constexpr (is_a<T, std::optional>) {
    if (!json.is_null()) decode(json, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    for (const auto& element : json) decode(element, value.emplace_back());
  } else if constexpr (is_a<T, std::map>) {
    for (const auto& [key, element] : json.items()) decode(element, value[key]);
  } else if constexpr (is_a<T, Quantity>) {
    json.get_to(value.count);
  } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, Time>) {
    value = T(Duration(json.get<std::int64_t>()));
  } else {
    json.get_to(value);
  }
}

}  // namespace

template <typename Row>
std::string to_document(const Row& row) {
  auto copy = row;
  return to_text(encode(copy));
}

template <typename Row>
Result<Row> from_document(std::string_view document) {
  try {
    Row row;
    decode(parse_json(document), row);
    return row;
  } catch (const std::exception& error) {
    return fail(Code::internal, "a row is damaged ({})", error.what());
  }
}

template std::string to_document(const Job&);
template std::string to_document(const Project&);
template std::string to_document(const Token&);
template std::string to_document(const Setting&);
template Result<Job> from_document(std::string_view);
template Result<Project> from_document(std::string_view);
template Result<Token> from_document(std::string_view);
template Result<Setting> from_document(std::string_view);

}  // namespace tranche::store

#include "api/outscale/exchange.h"

#include <fnmatch.h>

#include <algorithm>

#include <openssl/evp.h>

#include "control/instances/gpu_commands.h"
#include "control/instances/instance_lookup.h"
#include "control/round/carry_out.h"
#include "core/text.h"
#include "os/clock.h"

namespace tranche::outscale {
namespace {

constexpr std::int64_t largest_page = 1000;
constexpr std::size_t longest_list = 1000;

bool is_id(std::string_view text, std::string_view prefix) {
  return text.size() == prefix.size() + 8 && text.starts_with(prefix) &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789", prefix.size()) ==
             std::string_view::npos;
}

bool is_well_formed(const std::string& text, Type type) {
  switch (type) {
    case Type::vm_id:
      return is_id(text, "i-");
    case Type::gpu_id:
      return is_id(text, "fgpu-");
    case Type::image_id:
      return is_id(text, "ami-");
    case Type::resource_id:
      return is_id(text, "i-") || is_id(text, "fgpu-") || is_id(text, "key-");
    default:
      return true;
  }
}

bool has_type(const Json& value, Type type) {
  switch (type) {
    case Type::flag:
      return value.is_boolean();
    case Type::integer:
      return value.is_number_integer();
    case Type::number:
      return value.is_number();
    case Type::object:
      return value.is_object();
    default:
      return value.is_string();
  }
}

/// In a text, * stands for any characters and ? for one, unless a backslash comes first.
bool matches(const Json& value, const Json& wanted) {
  if (value == wanted) return true;
  if (!value.is_string() || !wanted.is_string()) return false;
  std::string pattern;
  for (const char c : wanted.get_ref<const std::string&>())
    pattern += c == '[' ? "[[]" : std::string{c};
  return fnmatch(pattern.c_str(), value.get_ref<const std::string&>().c_str(), 0) == 0;
}

/// `wanted` is a key, a value, "KEY=VALUE", or an object with the parts that must match.
bool has_tag(const Json& item, std::string_view filter, const Json& wanted) {
  return std::ranges::any_of(item.at("Tags"), [&](Json tag) {
    if (filter != "Tags") return matches(tag[filter == "TagKeys" ? "Key" : "Value"], wanted);
    if (wanted.is_string()) {
      return matches(
          fmt::format("{}={}", tag["Key"].get<std::string>(), tag["Value"].get<std::string>()),
          wanted);
    }
    const auto before = tag;
    tag.update(wanted);
    return tag == before;
  });
}

bool passes(const Json& item, const Filter& filter, const Json& wanted) {
  if (filter.pointer == nullptr) return has_tag(item, filter.field.name, wanted);
  const Json::json_pointer pointer(filter.pointer);
  return item.contains(pointer) && matches(item.at(pointer), wanted);
}

/// OpenSSL's two, which write at most 4 bytes for each 3, and a NUL.
std::string recoded(const std::string& text,
                    int (*recode)(unsigned char*, const unsigned char*, int)) {
  std::vector<unsigned char> out(text.size() * 2 + 8);
  recode(out.data(), reinterpret_cast<const unsigned char*>(text.data()),
         static_cast<int>(text.size()));
  return {out.begin(), std::ranges::find(out, 0)};
}

}  // namespace

std::optional<std::string> Exchange::text(const char* name) const {
  auto value = body.value(name, "");
  return value.empty() ? std::nullopt : std::optional(std::move(value));
}

Failure Exchange::refuse(Fault fault, std::string details) {
  fault_ = fault;
  return Failure(Error{Code::invalid_argument, std::move(details)});
}

Result<> Exchange::check_value(const Json& value, const Field& field) {
  if (field.type == Type::unsupported) {
    if (value.empty() || value == false || value == Json(std::string())) return {};
    return refuse(faults::unsupported,
                  fmt::format("Tranche does not support {}.\nLeave it out.", field.name));
  }
  const auto values = field.is_list ? value : Json::array({value});
  if (!values.is_array() ||
      !std::ranges::all_of(values, [&](const Json& each) { return has_type(each, field.type); })) {
    return refuse(faults::wrong_type, fmt::format("{} has the wrong JSON type.", field.name));
  }
  if (values.size() > longest_list)
    return refuse(faults::bad_value,
                  fmt::format("{} has at most {} values.", field.name, longest_list));
  for (const auto& each : values) {
    if (!each.is_string() || is_well_formed(each, field.type)) continue;
    return refuse(faults::malformed_id,
                  fmt::format("{}: \"{}\" is not such an id.", field.name,
                              printable(each.get<std::string>().substr(0, 64))));
  }
  return {};
}

Result<> Exchange::check(Json& object, std::span<const Field> fields) {
  std::erase_if(object.get_ref<Json::object_t&>(),
                [](const auto& entry) { return entry.second.is_null(); });
  for (const auto& entry : object.items()) {
    const auto field = std::ranges::find(fields, entry.key(), &Field::name);
    if (field == fields.end()) {
      std::vector<std::string> known;
      for (const auto& each : fields) {
        if (each.type != Type::unsupported) known.emplace_back(each.name);
      }
      return refuse(faults::unknown_parameter,
                    fmt::format("Tranche does not support {} here.\nIt takes: {}.",
                                printable(entry.key().substr(0, 64)), join(known, ", ")));
    }
    TRY(check_value(entry.value(), *field));
  }
  for (const auto& field : fields) {
    if (field.is_required && object.value(field.name, Json()).empty())
      return refuse(faults::missing, fmt::format("{} is missing.", field.name));
  }
  return {};
}

Result<Json> Exchange::change(const std::function<Result<Json>(control::Draft&)>& step) const {
  backend->look_at_cards();
  if (!is_dry_run()) return control::carry_out(*backend->service, audit, step);
  auto tried = backend->service->read([&](const control::Snapshot& snapshot) {
    control::Draft draft(snapshot.scheduler_input(os::now()));
    return step(draft);
  });
  // A dry run checks the arguments and the caller's rights, and not whether now is a good time.
  const auto code = tried ? Code::internal : tried.error().code;
  if (code == Code::invalid_state || code == Code::quota_exceeded ||
      code == Code::insufficient_capacity)
    return Json::object();
  return tried;
}

Result<Json> Exchange::filtered(const Json& items, std::span<const Filter> filters) {
  auto given = body.value("Filters", Json::object());
  std::vector<Field> fields;
  for (const auto& filter : filters) fields.push_back(filter.field);
  TRY(check(given, fields));
  auto kept = Json::array();
  std::ranges::copy_if(items, std::back_inserter(kept), [&](const Json& item) {
    return std::ranges::all_of(filters, [&](const Filter& filter) {
      // A value that is no list is a list of itself, to these.
      const auto wanted = given.value(filter.field.name, Json());
      return wanted.empty() || std::ranges::any_of(wanted, [&](const Json& each) {
               return passes(item, filter, each);
             });
    });
  });
  return kept;
}

Result<Json> Exchange::page(const char* name, Json items, const char* key) {
  const auto size = body.value("ResultsPerPage", largest_page);
  const auto token = text("NextPageToken");
  // It names the last item given, so that one which comes or goes moves no other to another page.
  const auto mark = fmt::format("{} after ", name);
  const auto after = token && token->size() < 1024 ? recoded(*token, EVP_DecodeBlock) : "";
  if (size < 1 || size > largest_page)
    return refuse(faults::bad_value, "ResultsPerPage is from 1 to 1000.");
  if (token && !after.starts_with(mark))
    return refuse(faults::bad_value, "NextPageToken is not one that this call gave.");
  auto& list = items.get_ref<Json::array_t&>();
  const auto place = [&](const Json& item) { return mark + item.at(key).get<std::string>(); };
  std::erase_if(list, [&](const Json& item) { return place(item) <= after; });
  std::ranges::sort(list, {}, place);
  Json answer;
  if (std::ssize(list) > size) {
    list.resize(static_cast<std::size_t>(size));
    answer["NextPageToken"] = recoded(place(list.back()), EVP_EncodeBlock);
  }
  answer[name] = std::move(items);
  return answer;
}

Result<Instance> Exchange::find_vm(const State& state, const std::string& id) {
  // A name may look like an id, and is none.
  if (auto found = control::find_instance(caller, state, id); found && found->id == id)
    return found;
  return refuse(faults::no_vm, fmt::format("there is no VM {}.", id));
}

Result<FlexibleGpu> Exchange::find_gpu(const State& state, const std::string& id) {
  if (auto found = control::find_gpu(caller, state, id)) return found;
  return refuse(faults::no_gpu, fmt::format("there is no flexible GPU {}.", id));
}

Result<KeyPair> Exchange::find_key_pair(const State& state, std::string KeyPair::* key,
                                        const std::string& value) {
  const auto pairs = state.record_of(caller).key_pairs;
  if (const auto found = std::ranges::find(pairs, value, key); found != pairs.end()) return *found;
  return refuse(faults::no_key_pair,
                fmt::format("you have no key pair \"{}\".\nReadKeypairs lists them.",
                            printable(value.substr(0, 255))));
}

Result<> Exchange::check_subregion(const std::optional<std::string>& name,
                                   std::span<const Node> nodes) {
  if (control::zones_to_try(name, nodes)) return {};
  return refuse(faults::no_subregion,
                fmt::format("there is no subregion \"{}\".\nReadSubregions lists them.",
                            printable(name.value_or(""))));
}

std::vector<Field> paged(std::vector<Field> more) {
  more.insert(more.end(),
              {{"Filters", Type::object}, {"ResultsPerPage", Type::integer}, {"NextPageToken"}});
  return more;
}

Json tags_view(const Tags& tags, const std::string& id, const char* resource_type) {
  auto views = Json::array();
  for (const auto& [key, value] : tags) {
    views.push_back({{"Key", key}, {"Value", value}});
    if (resource_type != nullptr)
      views.back().update({{"ResourceId", id}, {"ResourceType", resource_type}});
  }
  return views;
}

}  // namespace tranche::outscale

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/outscale/endpoint.h"
#include "api/outscale/fault.h"
#include "control/round/draft.h"
#include "core/json.h"

namespace tranche::outscale {

/// What an argument may be. The ids are of a VM, a flexible GPU, an image, or anything that has
/// tags. `unsupported` is one that Outscale has and Tranche takes only if it is empty or false.
enum class Type : std::uint8_t {
  text,
  flag,
  integer,
  number,
  object,
  vm_id,
  gpu_id,
  image_id,
  resource_id,
  unsupported
};

struct Field {
  const char* name;
  Type type = Type::text;
  bool is_list = false;
  bool is_required = false;
};

constexpr Field required(const char* name, Type type = Type::text) {
  return {name, type, false, true};
}
constexpr Field list_of(const char* name, Type type = Type::text, bool is_required = false) {
  return {name, type, true, is_required};
}

/// A filter keeps the items that have one of its values at `pointer`.
struct Filter {
  Field field;
  /// A JSON pointer into an item. Null for a filter on tags.
  const char* pointer = nullptr;
};

/// One call, whose caller is known and whose own fields have been checked.
class Exchange {
 public:
  Exchange(const Backend& its_backend, Json arguments)
      : backend(&its_backend), body(std::move(arguments)) {}

  const Backend* backend;
  Caller caller;
  /// Fields that were null have been taken out.
  Json body;
  AuditRecord audit;

  /// Absent if it is empty too, which is how Terraform leaves a field out.
  [[nodiscard]] std::optional<std::string> text(const char* name) const;
  [[nodiscard]] bool is_dry_run() const { return body.value("DryRun", false); }

  /// The error that will be answered as that fault.
  Failure refuse(Fault fault, std::string details);
  [[nodiscard]] Fault fault_of(const Error& error) const {
    return fault_.value_or(fault_for(error.code));
  }

  /// Refuses by name whatever is in `object` and is none of `fields`.
  Result<> check(Json& object, std::span<const Field> fields);

  /// Commits what `step` records, unless this is a dry run.
  Result<Json> change(const std::function<Result<Json>(control::Draft&)>& step) const;

  /// The `items` that pass the call's `Filters`.
  Result<Json> filtered(const Json& items, std::span<const Filter> filters);
  /// The answer with the page that was asked for under `name`. `key` is the field to order by.
  Result<Json> page(const char* name, Json items, const char* key);

  Result<Instance> find_vm(const State& state, const std::string& id);
  Result<FlexibleGpu> find_gpu(const State& state, const std::string& id);
  /// The caller's that has that `value` as its id or its name.
  Result<KeyPair> find_key_pair(const State& state, std::string KeyPair::* key,
                                const std::string& value);
  Result<> check_subregion(const std::optional<std::string>& name, std::span<const Node> nodes);

 private:
  Result<> check_value(const Json& value, const Field& field);

  std::optional<Fault> fault_;
};

struct Action {
  const char* name;
  Result<Json> (*answer)(Exchange&);
  /// Besides DryRun.
  std::vector<Field> fields;
  /// Whether it needs no signature.
  bool is_public = false;
};

/// What every call that lists a page at a time takes, and `more`.
std::vector<Field> paged(std::vector<Field> more = {});

std::vector<Action> gpu_actions();
std::vector<Action> vm_actions();
std::vector<Action> key_pair_actions();
std::vector<Action> account_actions();
Action consumption_action();

/// A project is an account, and those have twelve digits.
std::string account_of(const std::string& project);

/// With `resource_type`, each says whose it is.
Json tags_view(const Tags& tags, const std::string& id, const char* resource_type = nullptr);

/// The image that stands for the sandbox runtime.
inline constexpr const char* sandbox_image = "ami-00000000";

}  // namespace tranche::outscale

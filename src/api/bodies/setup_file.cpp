#include "api/bodies/setup_file.h"

#include "api/bodies/requests.h"
#include "api/bodies/windows.h"
#include "control/fleet/node_commands.h"
#include "core/toml_table.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using Keys = std::initializer_list<const char*>;

/// Each table becomes the body of the request that would do the same, and is read as that is.
class SetupReader {
 public:
  explicit SetupReader(const Call& call) : call_(&call) {
    setup_.prunes = call.body.value("prune", false);
  }

  control::Setup read(TomlTable& file) && {
    for (auto& table : file.tables("departments")) read_department(table);
    for (auto& table : file.tables("projects")) read_project(table);
    for (auto& table : file.tables("prices")) read_price(table);
    for (auto& table : file.tables("reservations"))
      read_window(table, required(table, {"name", "project", "gpus", "start", "duration"}),
                  {"gpu_model", "repeat"});
    for (auto& table : file.tables("drains"))
      read_window(table, required(table, {"node", "start", "duration"}),
                  {"card", "repeat", "reason"});
    return std::move(setup_);
  }

 private:
  static Json required(TomlTable& table, Keys keys) {
    auto body = Json::object();
    for (const auto* key : keys) {
      const auto text = table.scalar(key);
      if (!text) table.reject(key, "this is missing.\nAdd it to that table.");
      body[key] = text.value_or("");
    }
    return body;
  }

  /// One that is absent stays as it is, or goes back to its default when the rest is pruned.
  [[nodiscard]] Json settings(TomlTable& table, Keys keys) const {
    auto body = Json::object();
    for (const auto* key : keys) {
      const auto text = table.scalar(key);
      const auto word = lowercase(text.value_or("default"));
      // As on the command line: "none" would read as no limit, and the default limit is the quota.
      const bool is_default =
          word == "default" || (word == "none" && key != std::string_view("limit"));
      if (text || setup_.prunes) body[key] = is_default ? Json() : Json(text.value_or(""));
    }
    return body;
  }

  /// Lays a failure at its key's line.
  template <typename Value>
  static Value checked(TomlTable& table, Result<Value> read) {
    if (read) return std::move(*read);
    auto [code, message, key] = read.error();
    if (message.starts_with(key + ": ")) message.erase(0, key.size() + 2);
    table.reject(key, message);
    return {};
  }

  void read_department(TomlTable& table) {
    const std::string name = required(table, {"name"})["name"];
    setup_.departments.push_back(
        {table.place(), name,
         checked(table, quota_edit_in(settings(table, {"quota", "limit", "weight"})))});
  }

  void read_project(TomlTable& table) {
    auto& part = setup_.projects.emplace_back(table.place(), required(table, {"name"})["name"]);
    auto body = settings(
        table, {"quota", "limit", "weight", "priority", "department", "gpu_hours", "default_time",
                "max_time", "max_instance_time", "idle_time", "disk_quota"});
    const auto closed = table.flag("closed");
    if (closed || (setup_.prunes && part.name == default_project))
      body["closed"] = closed.value_or(false);
    auto limits = table.table("model_limits");
    for (const auto& model : limits.names())
      body["model_limits"][model] = limits.scalar(model).value_or("0");
    part.edit = checked(table, project_edit_in(body, *call_->backend->catalog));
    for (auto& row : table.tables("members")) {
      auto member = member_named(required(row, {"name"})["name"]);
      auto values = settings(row, {"role", "limit", "credits", "gpu_hours"});
      if (values.value("limit", Json()) == "none") values["limit"] = nullptr;
      part.members.push_back(
          {row.place(), std::move(member), checked(row, member_edit_in(values))});
    }
  }

  void read_price(TomlTable& table) {
    auto body = required(table, {"subject", "credits_per_hour"});
    if (lowercase(body["credits_per_hour"].get<std::string>()) == "none")
      body["credits_per_hour"] = nullptr;
    body.update(settings(table, {"reserved", "from"}));
    auto order = checked(table, price_order_in(body));
    const auto snapshot = call_->snapshot();
    const std::string typed = body["subject"];
    // What has a price may have left the catalog or the server since.
    order.subject =
        snapshot->state().prices.contains(typed)
            ? typed
            : checked(table,
                      at_field("subject", subject_of_price(*call_->backend, typed, *snapshot)));
    setup_.prices.push_back({table.place(), std::move(order)});
  }

  void read_window(TomlTable& table, Json body, Keys optional) {
    body.update(settings(table, optional));
    const auto snapshot = call_->snapshot();
    auto order =
        checked(table, window_in(body, *call_->backend->catalog, snapshot->settings().calendar,
                                 os::now(), Dates::required));
    if (const auto part = control::find_part(*snapshot, order.node, std::nullopt))
      order.node = part->node->name;
    setup_.windows.push_back({table.place(), std::move(order)});
  }

  const Call* call_;
  control::Setup setup_;
};

}  // namespace

Result<control::Setup> setup_in(const Call& call) {
  const auto source = printable(call.body.value("source", "the file"));
  auto file = TRY(TomlTable::parse(call.body["text"].get<std::string>(), source));
  auto setup = SetupReader(call).read(file);
  TRY(file.finish());
  if (setup.departments.empty() && setup.projects.empty() && setup.prices.empty() &&
      setup.windows.empty()) {
    return fail(Code::invalid_argument,
                "{}:1: there is nothing in it.\nStart from the present set-up: tranche export",
                source);
  }
  return setup;
}

}  // namespace tranche::api

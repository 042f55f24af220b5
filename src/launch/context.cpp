#include "launch/context.h"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "core/text.h"
#include "launch/library_defaults.h"
#include "launch/paths.h"
#include "launch/record.h"

namespace tranche::launch {
namespace {

std::string_view variable_name(const std::string& variable) {
  return key_and_value(variable).first;
}

/// What a program would see.
std::optional<std::string> value_of(const std::vector<std::string>& environment,
                                    std::string_view name) {
  const auto first = std::ranges::find(environment, name, variable_name);
  if (first == environment.end()) return std::nullopt;
  return std::string(key_and_value(*first).second);
}

/// Removes every definition of `name`, and returns the value that a program would have seen.
std::string take_variable(std::vector<std::string>& environment, std::string_view name) {
  auto value = value_of(environment, name).value_or("");
  std::erase_if(environment,
                [&](const std::string& entry) { return variable_name(entry) == name; });
  return value;
}

/// A caller in a job or an instance did not choose what that was given.
void drop_inherited_defaults(std::vector<std::string>& environment) {
  // A job that kept these would wait for the peers of the one from which it was submitted.
  if (value_of(environment, "TRANCHE_NODES")) {
    for (const auto* name :
         {"TRANCHE_NODES", "TRANCHE_NODE_RANK", "TRANCHE_HOSTS", "MASTER_ADDR", "PET_MASTER_ADDR",
          "PET_NNODES", "PET_NODE_RANK", "PET_NPROC_PER_NODE"})
      take_variable(environment, name);
  }
  for (const auto* name : {"TRANCHE_JOB_CPUS", "TRANCHE_INSTANCE_CPUS"}) {
    const auto threads = parse_integer<int>(take_variable(environment, name));
    if (!threads) continue;
    for (const auto& given : library_defaults(*threads)) std::erase(environment, given);
  }
}

/// The other libraries follow a caller's choice for OpenMP.
void add_defaults(std::vector<std::string>& environment, int threads) {
  const auto chosen = value_of(environment, "OMP_NUM_THREADS").value_or("");
  const auto levels = split(chosen, ',');
  const int outermost = levels.empty() ? 0 : parse_integer<int>(levels.front()).value_or(0);
  for (auto& variable : library_defaults(outermost > 0 ? outermost : threads)) {
    if (!value_of(environment, variable_name(variable))) environment.push_back(std::move(variable));
  }
}

/// torch.distributed reads MASTER_PORT, and torchrun PET_MASTER_PORT. A port that the caller set
/// stays, unless it is that of a job from which they submit this one.
void add_port(std::vector<std::string>& environment, const std::string& port) {
  const auto inherited = take_variable(environment, "TRANCHE_PORT");
  environment.push_back("TRANCHE_PORT=" + port);
  auto value = port;
  for (const auto* name : {"MASTER_PORT", "PET_MASTER_PORT"}) {
    const auto chosen = take_variable(environment, name);
    if (!chosen.empty() && chosen != inherited) value = chosen;
    environment.push_back(fmt::format("{}={}", name, value));
  }
}

void decode_for_pod(LaunchSpec& spec, std::string_view key, std::string_view value) {
  spec.in_pod |= key == "pod";
  spec.has_context |= key == "has-context";
  if (key == "account") spec.account = value;
  if (key == "tree") spec.trees.emplace_back(value);
}

}  // namespace

std::optional<std::string> tree_of(const std::string& path, const std::vector<std::string>& trees) {
  const auto normal = std::filesystem::path(path + '/').lexically_normal().native();
  const auto found = std::ranges::find_if(trees, [&](const std::string& tree) {
    return normal.starts_with(std::filesystem::path(tree + '/').lexically_normal().native());
  });
  return found == trees.end() ? std::nullopt : std::optional(*found);
}

std::string encode(const Context& context) {
  std::string bytes;
  put_each(bytes, "argument", context.command);
  put(bytes, "directory", context.directory);
  put_each(bytes, "environment", context.environment);
  put(bytes, "umask", context.umask);
  put(bytes, "niceness", context.niceness);
  for (const auto& limit : context.limits) {
    put(bytes, "limit", fmt::format("{} {} {}", limit.resource, limit.soft, limit.hard));
  }
  put_each(bytes, "cpu", context.cpus);
  put_each(bytes, "ignore", context.ignored_signals);
  put_each(bytes, "override", context.overrides);
  return bytes;
}

Context decode_context(std::string_view bytes) {
  Context context;
  for (const auto field : split(bytes, '\0')) {
    const auto [key, value] = key_and_value(field);
    if (key == "argument") context.command.emplace_back(value);
    if (key == "directory") context.directory = value;
    if (key == "environment") context.environment.emplace_back(value);
    if (key == "override") context.overrides.emplace_back(value);
    if (key == "umask") context.umask = number_in<unsigned>(value);
    if (key == "niceness") context.niceness = number_in<int>(value);
    if (key == "cpu") context.cpus.push_back(number_in<std::size_t>(value));
    if (key == "ignore") context.ignored_signals.push_back(number_in<int>(value));
    if (key == "limit") {
      context.limits.push_back({number_in<int>(value), number_in<std::uint64_t>(value, 1),
                                number_in<std::uint64_t>(value, 2)});
    }
  }
  return context;
}

std::string encode(const LaunchSpec& spec) {
  auto bytes = encode(spec.fallback);
  put_each(bytes, "set", spec.variables);
  put_each(bytes, "search", spec.search_first);
  put_each(bytes, "unset", spec.unset);
  put(bytes, "port", spec.port);
  put(bytes, "output", spec.output);
  if (spec.output_appends) put(bytes, "append", 1);
  if (spec.output_is_new) put(bytes, "new_output", 1);
  if (spec.is_instance) put(bytes, "instance", 1);
  if (spec.in_container) put(bytes, "container", 1);
  put(bytes, "ssh-keys", spec.ssh_keys);
  put(bytes, "threads", spec.threads);
  if (spec.locks_memory) put(bytes, "lock-memory", 1);
  put_each(bytes, "entrypoint", spec.entrypoint);
  put(bytes, "user", spec.user);
  if (spec.attached) put(bytes, "attached", 1);
  if (spec.stream) put_shape(bytes, *spec.stream);
  if (spec.in_pod) put(bytes, "pod", 1);
  if (spec.has_context) put(bytes, "has-context", 1);
  put(bytes, "account", spec.account);
  put_each(bytes, "tree", spec.trees);
  if (spec.uid_and_gid) {
    put(bytes, "become", fmt::format("{} {}", spec.uid_and_gid->first, spec.uid_and_gid->second));
  }
  return bytes;
}

LaunchSpec decode_plan(std::string_view bytes) {
  LaunchSpec spec{.fallback = decode_context(bytes), .stream = shape_in(bytes)};
  for (const auto field : split(bytes, '\0')) {
    const auto [key, value] = key_and_value(field);
    if (key == "set") spec.variables.emplace_back(value);
    if (key == "search") spec.search_first.emplace_back(value);
    if (key == "unset") spec.unset.emplace_back(value);
    if (key == "port") spec.port = number_in<int>(value);
    if (key == "output") spec.output = value;
    spec.output_appends |= key == "append";
    spec.output_is_new |= key == "new_output";
    if (key == "ssh-keys") spec.ssh_keys = value;
    if (key == "threads") spec.threads = number_in<int>(value);
    if (key == "entrypoint") spec.entrypoint.emplace_back(value);
    if (key == "user") spec.user = value;
    spec.locks_memory |= key == "lock-memory";
    spec.attached |= key == "attached";
    decode_for_pod(spec, key, value);
    spec.is_instance |= key == "instance";
    spec.in_container |= key == "container";
    if (key == "become") {
      spec.uid_and_gid = {number_in<std::uint32_t>(value), number_in<std::uint32_t>(value, 1)};
    }
  }
  return spec;
}

std::vector<std::string> environment_for(const Context& context, const LaunchSpec& spec) {
  auto environment = context.environment;
  take_variable(environment, "CUDA_VISIBLE_DEVICES");
  take_variable(environment, "NVIDIA_VISIBLE_DEVICES");
  drop_inherited_defaults(environment);
  for (const auto& name : spec.unset) take_variable(environment, name);
  if (spec.port != 0) add_port(environment, std::to_string(spec.port));
  for (const auto* variables : {&spec.variables, &context.overrides}) {
    for (const auto& variable : *variables) {
      take_variable(environment, variable_name(variable));
      environment.push_back(variable);
    }
  }
  for (const auto& first : spec.search_first) {
    const auto [name, folder] = key_and_value(first);
    if ((value_of(environment, name).value_or("") + ':').starts_with(fmt::format("{}:", folder)))
      continue;
    auto rest = take_variable(environment, name);
    if (rest.empty() && name == "PATH") rest = default_search_path;
    environment.push_back(rest.empty() ? first : fmt::format("{}:{}", first, rest));
  }
  if (spec.threads > 0) add_defaults(environment, spec.threads);
  return environment;
}

}  // namespace tranche::launch

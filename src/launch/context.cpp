#include "launch/context.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.h"
#include "launch/library_defaults.h"
#include "launch/paths.h"

namespace tranche::launch {
namespace {

template <typename Value>
void put(std::string& bytes, std::string_view key, const Value& value) {
  bytes += fmt::format("{}={}", key, value);
  bytes += '\0';
}

template <typename Value>
void put_each(std::string& bytes, std::string_view key, const std::vector<Value>& values) {
  for (const auto& value : values) put(bytes, key, value);
}

std::pair<std::string_view, std::string_view> key_and_value(std::string_view field) {
  const auto key = field.substr(0, field.find('='));
  return {key, field.substr(std::min(key.size() + 1, field.size()))};
}

/// The number in that place of a list such as "7 1024 4096", or 0.
template <typename Integer>
Integer number_in(std::string_view list, std::size_t place = 0) {
  const auto numbers = split(list, ' ');
  return place < numbers.size() ? parse_integer<Integer>(numbers[place]).value_or(0) : 0;
}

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

}  // namespace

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
  return bytes;
}

Context decode_context(std::string_view bytes) {
  Context context;
  for (const auto field : split(bytes, '\0')) {
    const auto [key, value] = key_and_value(field);
    if (key == "argument") context.command.emplace_back(value);
    if (key == "directory") context.directory = value;
    if (key == "environment") context.environment.emplace_back(value);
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
  if (spec.uid_and_gid) {
    put(bytes, "become", fmt::format("{} {}", spec.uid_and_gid->first, spec.uid_and_gid->second));
  }
  return bytes;
}

LaunchSpec decode_plan(std::string_view bytes) {
  LaunchSpec spec{.fallback = decode_context(bytes)};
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
  for (const auto& variable : spec.variables) {
    take_variable(environment, key_and_value(variable).first);
    environment.push_back(variable);
  }
  for (const auto& first : spec.search_first) {
    const auto name = key_and_value(first).first;
    auto rest = take_variable(environment, name);
    if (rest.empty() && name == "PATH") rest = default_search_path;
    environment.push_back(rest.empty() ? first : fmt::format("{}:{}", first, rest));
  }
  if (spec.threads > 0) add_defaults(environment, spec.threads);
  return environment;
}

}  // namespace tranche::launch

#include "programs/init/saved_context.h"

#include "launch/paths.h"
#include "os/files.h"

namespace tranche::init {
namespace {

launch::Context joined(launch::Context fallback, launch::Context saved,
                       const launch::LaunchSpec& spec) {
  // `tranche retry` saves one for several jobs, each with its own command and folder.
  const bool has_own_folder = saved.command.empty() || spec.in_container || spec.in_pod;
  if (saved.command.empty()) saved.command = fallback.command;
  fallback.overrides = saved.overrides;
  if (saved.directory.empty()) {
    fallback.command = std::move(saved.command);
    return fallback;
  }
  if (spec.is_instance) {
    // Its command and its home are its own, and can be changed.
    fallback.environment = std::move(saved.environment);
    fallback.umask = saved.umask;
    return fallback;
  }
  if (!has_own_folder) return saved;
  saved.directory = fallback.directory;
  for (auto& entry : saved.environment) {
    if (entry.starts_with("PWD=")) entry = "PWD=" + saved.directory;
  }
  return saved;
}

}  // namespace

Result<launch::Context> read_context(const launch::LaunchSpec& spec) {
  auto context = spec.fallback;
  if (os::is_present(launch::context_path)) {
    const auto bytes = TRY(os::read_file(launch::context_path));
    if (bytes.empty())
      return fail(Code::internal, "the job's saved environment is empty.\nSubmit it again.");
    context = joined(std::move(context), launch::decode_context(bytes), spec);
  }
  context.command.insert(context.command.begin(), spec.entrypoint.begin(), spec.entrypoint.end());
  return context;
}

}  // namespace tranche::init

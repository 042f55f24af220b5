#include "os/system_tool.h"

#include "core/text.h"
#include "os/process.h"

namespace tranche::os {

Result<os::Path> find_tool(const std::string& name, std::string_view package) {
  if (auto found = os::find_program(name)) return *found;
  return fail(Code::unavailable, "found no {}.\nInstall it: sudo apt-get install {}", name,
              package);
}

Result<> run_tool(std::vector<std::string> arguments, std::string_view package, int keeps,
                  int worst_status) {
  const auto name = arguments.front();
  arguments.front() = TRY(find_tool(name, package));
  const auto finished = TRY(os::run(std::move(arguments), keeps));
  if (finished.status <= worst_status) return {};
  const auto lines = split(finished.output, '\n');
  return fail(Code::unavailable, "{} failed: {}", name,
              lines.empty() ? "it gave no reason" : lines.back());
}

}  // namespace tranche::os

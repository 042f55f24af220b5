// Tranche's part on each node of a cluster. The Helm chart runs it.

#include "os/log.h"
#include "programs/node/agent.h"
#include "programs/node/leave.h"

namespace {

using namespace tranche;

Result<> run(const std::vector<std::string>& arguments) {
  if (arguments.size() == 1 && arguments[0] == "leave") return node::leave();
  if (arguments.size() == 2 && arguments[0] == "serve")
    return node::serve(TRY(node::Settings::load(arguments[1])));
  return fail(Code::invalid_argument, "usage: tranche-node serve SETTINGS.toml | leave");
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): its pod is started again.
int main(int count, char** arguments) {
  const auto done = run({arguments + 1, arguments + count});
  if (!done) log::warning("{}", done.error().message);
  return done ? 0 : 1;
}

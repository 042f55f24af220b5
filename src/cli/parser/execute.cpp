#include "cli/output/print.h"
#include "cli/parser/commands.h"
#include "cli/parser/session.h"

namespace tranche::cli {

void Session::present(const Json& value,
                      const std::function<std::string(const Json&)>& describe) const {
  if (json_) {
    print_json(value);
  } else {
    print(describe(value) + (simulated() ? "\nThe cards are simulated.\n" : ""));
  }
}

int refuse(const Common& common, const Error& error, int status) {
  print_error(error, common.json);
  return status;
}

int execute(const Common& common, int failure_status,
            const std::function<Result<int>(Session&)>& command) {
  try {
    auto session = client::Client::open(common.server).map([&](auto client) {
      return Session(std::move(client), common.json);
    });
    const auto status = session ? command(*session) : Failure(session.error());
    return status ? *status : refuse(common, status.error(), failure_status);
  } catch (const Json::exception& error) {
    return refuse(common,
                  {Code::unavailable,
                   fmt::format("the server's answer makes no sense ({}).\nCheck that --server or "
                               "TRANCHE_SERVER names a Tranche server.",
                               error.what())},
                  failure_status);
  }
}

}  // namespace tranche::cli

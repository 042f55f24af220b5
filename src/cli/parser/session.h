#pragma once

#include "cli/parser/commands.h"
#include "client/client.h"

namespace tranche::cli {

/// As a JSON object.
inline Json body_of(const Fields& fields) {
  return fields;
}

/// One command's line to the server, and the way that it prints.
class Session : public client::Client {
 public:
  Session(Client client, bool json) : Client(std::move(client)), json_(json) {}

  /// Prints `value` under --json. Otherwise it prints the screen that `describe` makes of it.
  void present(const Json& value, const std::function<std::string(const Json&)>& describe) const;
  [[nodiscard]] bool wants_json() const { return json_; }

 private:
  bool json_;
};

}  // namespace tranche::cli

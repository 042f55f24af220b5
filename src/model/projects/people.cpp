#include "model/projects/people.h"

#include "core/text.h"

namespace tranche {

Result<> check_account_name(std::string_view name) {
  if (!name.empty() && characters_in(name) <= 256 && printable(name) == name &&
      trim(name) == name && name.find_first_of(":/") == std::string_view::npos &&
      !name.starts_with('-')) {
    return {};
  }
  return fail(Code::invalid_argument,
              "\"{}\" cannot name a user or a group.\nGive the name or the number that `id` shows.",
              printable(shortened(name, 256, "...")));
}

}  // namespace tranche

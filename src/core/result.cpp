#include "core/result.h"

namespace tranche {

std::string_view name_of(Code code) {
  return name_in(code_names, code);
}

Code code_named(std::string_view name) {
  return value_in(code_names, name).value_or(Code::internal);
}

}  // namespace tranche

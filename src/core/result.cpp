#include "core/result.h"

#include "core/names.h"

namespace tranche {
namespace {

constexpr Names<Code, 11> code_names{{
    {Code::not_found, "not-found"},
    {Code::invalid_argument, "invalid-argument"},
    {Code::invalid_state, "invalid-state"},
    {Code::permission_denied, "permission-denied"},
    {Code::quota_exceeded, "quota-exceeded"},
    {Code::insufficient_capacity, "insufficient-capacity"},
    {Code::ambiguous_name, "ambiguous-name"},
    {Code::unauthenticated, "unauthenticated"},
    {Code::too_large, "too-large"},
    {Code::unavailable, "unavailable"},
    {Code::internal, "internal"},
}};

}  // namespace

std::string_view name_of(Code code) {
  return name_in(code_names, code);
}

Code code_named(std::string_view name) {
  return value_in(code_names, name).value_or(Code::internal);
}

}  // namespace tranche

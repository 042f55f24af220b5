#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

#include "core/names.h"

namespace tranche {

/// Why something was refused. The names are part of the public interface.
enum class Code : std::uint8_t {
  not_found,
  invalid_argument,
  invalid_state,
  permission_denied,
  quota_exceeded,
  insufficient_capacity,
  insufficient_credits,
  vm_specs_mismatch,
  resize_not_supported,
  ambiguous_name,
  unauthenticated,
  too_large,
  unavailable,
  rate_limited,
  internal,
};

inline constexpr Names<Code, 15> code_names{{
    {Code::not_found, "not-found"},
    {Code::invalid_argument, "invalid-argument"},
    {Code::invalid_state, "invalid-state"},
    {Code::permission_denied, "permission-denied"},
    {Code::quota_exceeded, "quota-exceeded"},
    {Code::insufficient_capacity, "insufficient-capacity"},
    {Code::insufficient_credits, "insufficient-credits"},
    {Code::vm_specs_mismatch, "vm-specs-mismatch"},
    {Code::resize_not_supported, "resize-not-supported"},
    {Code::ambiguous_name, "ambiguous-name"},
    {Code::unauthenticated, "unauthenticated"},
    {Code::too_large, "too-large"},
    {Code::unavailable, "unavailable"},
    {Code::rate_limited, "rate-limited"},
    {Code::internal, "internal"},
}};

std::string_view name_of(Code code);

/// A name that this release does not know reads as `internal`.
Code code_named(std::string_view name);

/// The message's first line says what happened, with the numbers. The next says what to do.
struct Error {
  Code code = Code::internal;
  std::string message;
  /// The key of the request that is at fault, so that a form can point to it. May be empty.
  std::string field;

  bool operator==(const Error&) const = default;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

using Failure = tl::unexpected<Error>;

template <typename... Args>
Failure fail(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

/// The same, for a bad value under the request's key `field`.
template <typename... Args>
Failure fail_at(const char* field, fmt::format_string<Args...> format, Args&&... args) {
  return Failure(
      Error{Code::invalid_argument, fmt::format(format, std::forward<Args>(args)...), field});
}

/// Lays a failure at that key of the request.
inline Failure at_field(std::string_view field, Failure failure) {
  failure.value().field = field;
  return failure;
}

template <typename T>
Result<T> at_field(std::string_view field, Result<T> result) {
  if (!result) result.error().field = field;
  return result;
}

/// Puts "`subject`: " before the message of a failed result. A subject such as "gpu_memory" is a
/// request's key, and becomes its `field`.
template <typename T>
Result<T> about(std::string_view subject, Result<T> result) {
  if (result) return result;
  auto& error = result.error();
  error.message = fmt::format("{}: {}", subject, error.message);
  const bool is_a_key =
      subject.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  error.field = is_a_key ? subject : "";
  return result;
}

namespace detail {
template <typename T>
T unwrap(Result<T>&& result) {
  return *std::move(result);
}
inline void unwrap(Result<>&& /*result*/) {}
}  // namespace detail

}  // namespace tranche

/// The value of a Result, or an early return of its error.
#define TRY(...) TRANCHE_TRY_AS(TRANCHE_JOIN(tried_, __COUNTER__), __VA_ARGS__)
#define TRANCHE_JOIN(a, b) TRANCHE_JOIN_EXPANDED(a, b)
#define TRANCHE_JOIN_EXPANDED(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here, so it cannot be in parentheses.
#define TRANCHE_TRY_AS(name, ...)                                  \
  __extension__({                                                  \
    auto name = (__VA_ARGS__);                                     \
    if (!name) return ::tranche::Failure(std::move(name.error())); \
    ::tranche::detail::unwrap(std::move(name));                    \
  })
// NOLINTEND(bugprone-macro-parentheses)

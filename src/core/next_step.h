#pragma once

// An error from below may say only what went wrong. Whoever knows what it was for adds what to do.

#include "core/result.h"

namespace tranche {

inline bool has_next_step(const Error& error) {
  return error.message.find('\n') != std::string::npos;
}

/// One that has its own keeps it.
inline Error with_next_step(Error error, std::string_view step) {
  if (!has_next_step(error)) error.message += fmt::format(".\n{}", step);
  return error;
}

/// Gives a failure a subject and a next step, unless it has a step and so explains itself.
template <typename T>
Result<T> explained(std::string_view subject, Result<T> result, std::string_view step) {
  if (result || has_next_step(result.error())) return result;
  return about<T>(subject, Failure(with_next_step(result.error(), step)));
}

}  // namespace tranche

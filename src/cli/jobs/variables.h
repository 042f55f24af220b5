#pragma once

// `--env` and `--env-file`.

#include "cli/parser/verbs.h"

namespace tranche::cli {

inline constexpr auto env_flag =
    list("--env", "NAME[=VALUE]", "Set this variable for it; a name alone takes your value");
inline constexpr auto env_file_flag = list(
    "--env-file", "FILE", "Set the variables of this file, which has a NAME=VALUE on each line");

/// NAME=VALUE, of the files and then of `--env`, so that a later one wins.
Result<std::vector<std::string>> variables_in(const Arguments& typed);

/// The same of a file's text, which `name` names in errors.
Result<std::vector<std::string>> variables_of_file(std::string_view text, const std::string& name);

}  // namespace tranche::cli

#pragma once

// What the client and the server have `init` do, as an ordinary command of the job's user. So no
// file or port of theirs is ever opened with other rights. launch/paths.h has the arguments.

#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"

namespace tranche::init {

using Errand = Result<int> (*)(const std::vector<std::string>& arguments);

/// Null if there is none.
Errand errand_named(std::string_view name);

/// Copies both ways between the standard streams and a socket, until the socket's end.
void splice_with_standard_streams(int socket);

}  // namespace tranche::init

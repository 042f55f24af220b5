#pragma once

#include "cli/parser/session.h"

namespace tranche::cli {

/// Brings the server's copy of the current folder up to date, and has the request start there. The
/// request's `directory`, if it has one, is where the copy is kept.
///
/// A small job of the caller's writes the copy, so the server touches none of their files.
Result<> sync_for(Session& session, Json& request);

}  // namespace tranche::cli

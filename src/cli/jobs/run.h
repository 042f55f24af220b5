#pragma once

// What `run` and `retry` share.

#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "launch/context.h"
#include "os/signals.h"

namespace tranche::cli {

/// What the flags ask for, as the API takes it. It pulls the image that they name.
Result<Json> request_for(Session& session, const Arguments& options, bool attaches);

/// `asked` has the command and the variables that were named. It saves what the job gets of the
/// caller's environment, and says in the request how it is attached to. On the server the file
/// stays locked for as long as the descriptor is open, which is how the server knows that its
/// caller is still there.
Result<os::Fd> stage_job_context(Session& session, const launch::Context& asked, bool attaches,
                                 Json& request);

/// Those that end a job whose caller waits for it.
os::Signals signals_that_end();

/// Says what a job that has just been queued costs, and why it waits.
void tell_of_submission(const Session& session, const Json& job);

/// Stays with the job to its end, and returns its exit status.
Result<int> see_to_its_end(Session& session, const os::Signals& ending, const Json& job,
                           bool attaches);

}  // namespace tranche::cli

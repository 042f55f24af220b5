#include "cli/output/print.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "launch/file_stream.h"

namespace tranche::cli {
namespace {

Result<int> copy_files(Session& session, const Arguments& typed) {
  const auto& source = typed.name();
  const auto colon = source.find(':');
  if (colon == 0 || colon == std::string::npos) {
    return fail(Code::invalid_argument,
                "\"{}\" names no job.\nWrite JOB:PATH, or JOB:. for its whole working folder.",
                printable(source));
  }
  const auto name = source.substr(0, colon);
  const os::Path path = source.substr(colon + 1);
  const auto job = session.get({{"jobs", name}});
  const bool is_instance =
      !job && job.error().code == Code::not_found && session.get({{"instances", name}});
  if (!job && !is_instance) return Failure(job.error());

  // As with cp: into a folder that exists, and with a path that ends in a dot, only its contents.
  os::Path target = typed.operands.at(1);
  const auto last = (path.has_filename() ? path : path.parent_path()).filename();
  if (std::error_code absent; is_directory(target, absent) && last != "..") target /= last;
  const auto stream = TRY(
      session.open_stream({{is_instance ? "instances" : "jobs", name, "files"}, {{"path", path}}}));
  const auto files = TRY(launch::receive_tree(stream.get(), target).map_error([](Error error) {
    if (error.code == Code::internal)
      error = {Code::invalid_argument,
               error.message + ".\nName a place that you can write, in a folder that exists."};
    return error;
  }));
  session.present({{"path", target.lexically_normal()}, {"files", files}}, [](const Json& done) {
    return fmt::format("copied {} to {}\n", counted(done.at("files"), "file"),
                       shown(done.at("path")));
  });
  return 0;
}

Result<int> discard_files(Session& session, const Arguments& typed) {
  session.present(TRY(session.call("DELETE", {{"jobs", typed.name(), "files"}})),
                  [](const Json& gone) {
                    return fmt::format("discarded the files of {}\n", shown(gone.at("id")));
                  });
  return 0;
}

}  // namespace

std::vector<Verb> file_verbs() {
  return {{"cp",
           "Fetch what a container wrote outside its volumes",
           copy_files,
           {operand("JOB:PATH",
                    "A finished job or a stopped instance, and a path from its working folder"),
            operand("DEST", "A file or a folder on this machine")}},
          {"discard",
           "Delete the files that a job in a container has left",
           discard_files,
           {operand("ID", "The job")}}};
}

}  // namespace tranche::cli

#include "cli/output/print.h"
#include "cli/output/progress_bar.h"
#include "cli/parser/verbs.h"
#include "cli/streams/errand.h"
#include "core/text.h"
#include "launch/file_stream.h"
#include "launch/paths.h"

namespace tranche::cli {
namespace {

/// NAME:PATH.
struct Place {
  std::string name;
  os::Path path;

  /// As for scp, a slash before the colon makes it a path of this machine.
  static std::optional<Place> in(const std::string& text) {
    const auto colon = text.find(':');
    if (colon == 0 || colon == std::string::npos || text.find('/') < colon) return std::nullopt;
    return Place{text.substr(0, colon), text.substr(colon + 1)};
  }
};

struct Copied {
  os::Path path;
  std::size_t files = 0;
};

/// As with cp, a copy goes under this name into a folder that exists. So of a path that ends in a
/// dot, only the contents go.
os::Path last_name_of(const os::Path& path) {
  const auto last = (path.has_filename() ? path : path.parent_path()).filename();
  return last == ".." ? "" : last;
}

Error with_advice_on_place(Error error) {
  if (error.code != Code::internal) return error;
  return {Code::invalid_argument,
          error.message + ".\nCheck that the place exists, and that you may use it."};
}

Result<Copied> fetch(Session& session, const Place& from, os::Path target) {
  if (std::error_code absent; is_directory(target, absent)) target /= last_name_of(from.path);
  const auto work = TRY(find_work(session, from.name));
  Copied copied{target.lexically_normal()};
  const auto receive = [&](int stream) -> Result<> {
    launch::Incoming incoming(stream);
    const auto all =
        work.runs ? parse_integer<std::uint64_t>(TRY(incoming.field())).value_or(0) : 0;
    ProgressBar bar;
    std::uint64_t done = 0;
    copied.files = TRY(launch::receive_tree(
        incoming, target, [&](std::size_t bytes) { bar.show_bytes(done += bytes, all); }));
    return {};
  };
  if (work.runs) {
    const auto entry = TRY(enter(session, work.kind, from.name));
    TRY(run_errand(session,
                   entry.for_command({launch::program_path, launch::send_argument, from.path}),
                   receive));
  } else {
    TRY(receive(
        TRY(session.open_stream({{work.kind, from.name, "files"}, {{"path", from.path}}})).get()));
  }
  return copied;
}

Result<Copied> deliver(Session& session, const os::Path& source, const Place& to) {
  if (!os::is_present(source))
    return fail(Code::not_found, "there is no {} on this machine.\nCheck the path.",
                printable(source.native()));
  const auto entry = TRY(enter(session, TRY(find_work(session, to.name)).kind, to.name));
  Copied copied;
  const auto all = launch::size_of_tree(source);
  TRY(run_errand(session,
                 entry.for_command({launch::program_path, launch::receive_argument, to.path,
                                    last_name_of(source)}),
                 [&](int socket) -> Result<> {
                   ProgressBar bar;
                   std::uint64_t done = 0;
                   copied.files = TRY(launch::send_tree(source, socket, [&](std::size_t bytes) {
                     bar.show_bytes(done += bytes, all);
                   }));
                   copied.path = to.name + ':' + TRY(launch::Incoming(socket).field());
                   return {};
                 }));
  return copied;
}

Result<int> copy_files(Session& session, const Arguments& typed) {
  const auto& [source, target] = std::tie(typed.operands.at(0), typed.operands.at(1));
  const auto from = Place::in(source);
  const auto to = Place::in(target);
  if (!from && !to) {
    return fail(Code::invalid_argument,
                "neither side names a job or an instance.\nWrite one as NAME:PATH, or NAME:. for "
                "its working folder.");
  }
  if (from && to) {
    return fail(Code::invalid_argument,
                "both sides name a job or an instance.\nCopy by way of this machine. Put ./ before "
                "a path here that has a colon.");
  }
  const auto copied = TRY((from ? fetch(session, *from, target) : deliver(session, source, *to))
                              .map_error(with_advice_on_place));
  session.present({{"path", copied.path}, {"files", copied.files}}, [](const Json& done) {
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
  return {
      {"cp",
       "Copy a file or a folder to or from a job or an instance",
       copy_files,
       {operand("SOURCE", "A path on this machine, or NAME:PATH from that one's working folder"),
        operand("DEST", "The other of the two")}},
      {"discard",
       "Delete the files that a job in a container has left",
       discard_files,
       {operand("ID", "The job")}}};
}

}  // namespace tranche::cli

#include "cli/jobs/sync.h"

#include "cli/jobs/follow.h"
#include "cli/jobs/run.h"
#include "cli/output/print.h"
#include "cli/output/progress_bar.h"
#include "cli/streams/errand.h"
#include "core/text.h"
#include "launch/paths.h"
#include "launch/sync.h"
#include "os/process.h"
#include "os/secrets.h"

namespace tranche::cli {
namespace {

using Paths = std::vector<std::string>;

Result<std::string> output_of_git(const os::Path& folder, Paths arguments) {
  const auto git = os::find_program("git");
  if (!git)
    return fail(Code::unavailable,
                "--sync asks git what to leave out, and there is no git here.\nInstall it.");
  arguments.insert(arguments.begin(), *git);
  auto output = TRY(os::make_pipe());
  // Its own configuration says what is ignored too.
  const auto child = TRY(os::spawn({.arguments = std::move(arguments),
                                    .environment = os::own_environment(),
                                    .descriptors = {-1, output.write.get(), STDERR_FILENO},
                                    .folder = folder}));
  output.write.reset();
  auto text = os::read_to_end(output.read.get(), "git's list of files");
  output.read.reset();
  if (os::wait_for(child) == 0) return text;
  return fail(Code::invalid_state, "git could not list the files of {}.\nSee why: git status",
              printable(folder.native()));
}

bool is_in_a_repository(os::Path folder) {
  for (; !os::is_present(folder / ".git"); folder = folder.parent_path()) {
    if (folder == folder.parent_path()) return false;
  }
  return true;
}

/// In a folder that has no repository, an empty one stands in, so that its .gitignore holds.
Result<std::string> listing_of(const os::Path& folder) {
  const Paths list{"ls-files", "-z", "--cached", "--others", "--exclude-standard"};
  if (is_in_a_repository(folder)) {
    // It is empty for a folder that the repository above ignores whole.
    if (auto listed = TRY(output_of_git(folder, list)); !listed.empty()) return listed;
  }
  std::error_code shows_below;
  const auto empty =
      std::filesystem::temp_directory_path(shows_below) / ("tranche-" + os::random_hex(8));
  Paths words{"--git-dir", empty, "--work-tree", folder};
  words.insert(words.end(), list.begin(), list.end());
  auto listed =
      output_of_git(folder, {"init", "--quiet", "--bare", empty}).and_then([&](const auto&) {
        return output_of_git(folder, words);
      });
  os::remove_tree(empty);
  return listed;
}

// NOLINTNEXTLINE(misc-no-recursion): submodules are nested a few deep.
Result<> add_files(Paths& files, const os::Path& root, const os::Path& part) {
  const auto folder = root / part;
  const bool needs_git = os::find_program("git") || is_in_a_repository(folder) ||
                         os::is_present(folder / ".gitignore");
  const auto listed = needs_git ? TRY(listing_of(folder)) : join(os::names_in(folder), {"\0", 1});
  for (const auto name : split(listed, '\0')) {
    const auto path = part / name.substr(0, name.size() - (name.ends_with('/') ? 1 : 0));
    if (std::error_code gone; !is_directory(symlink_status(root / path, gone))) {
      files.push_back(path);
    } else if (name != "./") {
      TRY(add_files(files, root, path));
    }
    if (files.size() <= launch::most_synced_files) continue;
    return fail(
        Code::too_large,
        "this folder has over {} files that git does not ignore.\nAdd the rest to .gitignore.",
        launch::most_synced_files);
  }
  return {};
}

/// The same for the same folder of the same machine.
std::string name_of_copy(const os::Path& folder) {
  return fmt::format("{}-{}", shortened(letters_of(folder.filename().native()), 40, ""),
                     os::hash_hex(os::host_name() + ' ' + folder.native()).substr(0, 8));
}

Result<Json> start_receiver(Session& session, const Json& request, const std::string& copy) {
  Json asked{{"command", {launch::program_path, launch::sync_argument, copy}},
             {"directory", "/"},
             {"gpus", 0},
             {"cpus", "0.5"},
             {"memory", "256MiB"},
             {"no_requeue", true},
             {"notify", "none"},
             {"stream", Json::object()}};
  for (const auto* key : {"project", "no_wait"}) {
    if (request.contains(key)) asked[key] = request[key];
  }
  const auto ending = signals_that_end();
  auto job = TRY(about("--sync", session.call("POST", {{"jobs"}}, asked)));
  if (job.at("state") != "queued") return job;
  tell(fmt::format("{}, which takes the files in, is queued: {}", shown(job.at("id")),
                   job.at("message").get<std::string>()));
  if (const auto started = TRY(Follower(session, job.at("id"), ending.fd()).until("started")))
    return *started;
  TRY(session.call("POST", {{"jobs", job.at("id"), "cancel"}}));
  return fail(Code::invalid_state, "it was interrupted.\nRun it again.");
}

}  // namespace

Result<> sync_for(Session& session, Json& request) {
  std::error_code gone;
  const auto here = std::filesystem::current_path(gone);
  const auto named = optional_at<std::string>(request, "directory");
  if (named && !named->starts_with('/'))
    return fail(
        Code::invalid_argument,
        "with --sync, --directory is where the server keeps the copy.\nGive an absolute path.");
  Paths files;
  TRY(add_files(files, here, ""));
  const auto job = TRY(start_receiver(session, request, named.value_or(name_of_copy(here))));
  launch::Synced synced;
  const auto sent =
      run_errand(session, {job.at("id"), job.at("attempt")}, [&](int socket) -> Result<> {
        ProgressBar bar;
        synced = TRY(launch::send_changes(
            here, files, socket, socket,
            [&](std::uint64_t done, std::uint64_t all) { bar.show_bytes(done, all); }));
        return {};
      });
  if (!sent) (void)session.call("POST", {{"jobs", job.at("id"), "cancel"}});
  TRY(sent);
  // So that what it held is free for the job.
  TRY(Follower(session, job.at("id")).until("finished"));
  tell(fmt::format("sent {} of {} ({}). It starts in the copy, {}.", synced.files_sent,
                   counted(synced.files, "file"),
                   to_text(Bytes{static_cast<std::int64_t>(synced.bytes_sent)}),
                   printable(synced.folder)));
  request["directory"] = synced.folder;
  if (request.contains("image")) request["volumes"].push_back(synced.folder);
  return {};
}

}  // namespace tranche::cli

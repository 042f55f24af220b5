// Environments hold secrets, so they reach no database, log or answer of the API.

#include "platform/local/sandbox/spool.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <ctime>
#include <limits>

#include "os/secrets.h"

namespace tranche::local {
namespace {

constexpr std::size_t id_bytes = 16;
constexpr std::time_t longest_staging_seconds = 600;
/// Its caller may have gone just after sending the request that names it.
constexpr std::time_t longest_request_seconds = 2;

/// Without O_NONBLOCK, the owner could hold the server up by taking a lease on the file.
Result<os::Fd> open_users_file(const os::Path& path) {
  return os::open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

Result<> make_users_file(const os::Path& path, std::string_view bytes, const UnixIdentity& owner) {
  TRY(os::write_file(path, bytes, 0600));
  return os::give_to(path, owner.uid);
}

}  // namespace

Result<Spool> Spool::open(const os::Path& state_folder, Bytes log_size) {
  Spool spool;
  spool.contexts_ = state_folder / "contexts";
  spool.logs_ = state_folder / "logs";
  spool.log_size_ = log_size;
  TRY(os::make_own_folder(spool.contexts_, 0711));
  TRY(os::make_own_folder(spool.logs_, 0700));
  return spool;
}

Result<std::string> Spool::stage_context(const UnixIdentity& owner) const {
  auto id = os::random_hex(id_bytes);
  TRY(make_users_file(context_path(id), "", owner));
  return id;
}

Result<std::string> Spool::save_context(std::uint32_t owner, std::string_view bytes) const {
  auto id = os::random_hex(id_bytes);
  const auto file = TRY(os::open_file(context_path(id), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR));
  if (!os::write_all(file.get(), bytes) || fsync(file.get()) != 0)
    return os::cannot("save your environment on the server's disk");
  TRY(os::give_to(context_path(id), owner));
  return id;
}

os::Path Spool::context_path(const std::string& id) const {
  return contexts_ / id;
}

bool Spool::owns_context(std::uint32_t uid, const std::string& id) const {
  struct stat status{};
  return id.size() == id_bytes * 2 &&
         id.find_first_not_of("0123456789abcdef") == std::string::npos &&
         lstat(context_path(id).c_str(), &status) == 0 && status.st_uid == uid;
}

bool Spool::is_context_locked(const std::string& id) const {
  const auto file = open_users_file(context_path(id));
  return file && os::is_locked(*file);
}

void Spool::discard_context(const std::string& id) const {
  if (!id.empty()) unlink(context_path(id).c_str());
}

void Spool::sweep_contexts(const std::set<std::string_view>& in_use) const {
  for (const auto& id : os::names_in(contexts_)) {
    struct stat status{};
    if (in_use.contains(id) || lstat(context_path(id).c_str(), &status) != 0) continue;
    const auto age = std::time(nullptr) - status.st_ctime;
    // One that was sent cannot be written, and has nobody here to lock it.
    const bool was_sent = (status.st_mode & S_IWUSR) == 0;
    if (age > longest_staging_seconds || (!was_sent && status.st_size > 0 &&
                                          age > longest_request_seconds && !is_context_locked(id)))
      discard_context(id);
  }
}

Result<os::Path> Spool::make_log(const Job& job, const UnixIdentity& writer) const {
  auto path = logs_ / job.attempt_id();
  TRY(make_users_file(path, launch::empty_log(log_size_), writer));
  return path;
}

std::string Spool::end_of_log(const Job& job) const {
  // torchrun adds some pages of its own after a rank's traceback.
  constexpr std::uint64_t most = 16'384;
  const auto attempt = job.attempt_number();
  const auto length = read_log(job, attempt, std::numeric_limits<std::int64_t>::max(), 1).offset;
  return read_log(job, attempt, length - std::min(length, most), most).bytes;
}

launch::LogPart Spool::read_log(const Job& job, std::optional<int> attempt, std::uint64_t offset,
                                std::size_t most) const {
  std::uint64_t before = 0;
  bool is_deleted = job.status.outcome && job.status.outcome->exit_code;
  for (int number = attempt.value_or(1); number <= attempt.value_or(job.attempt_number());
       ++number) {
    const auto file = open_users_file(logs_ / job.attempt_id(number));
    if (!file) continue;
    is_deleted = false;
    auto part = launch::read_log(file->get(), std::max(offset, before) - before, most);
    if (!part.bytes.empty()) return {before + part.offset, std::move(part.bytes)};
    // At the end of a log, that is its length.
    before += part.offset;
  }
  return {.offset = before, .is_deleted = is_deleted};
}

}  // namespace tranche::local

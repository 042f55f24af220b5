// Podman only pulls and stores. It cannot add a device to a container, and `init` must own the
// streams, so a container is launched as a sandbox is, on an overlay of the image's layers.

#include "platform/local/storage/images.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include <linux/openat2.h>

#include "core/json.h"
#include "core/text.h"
#include "model/instances/image_reference.h"
#include "os/background.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/secrets.h"
#include "os/system_tool.h"
#include "platform/local/container/mounts.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;

/// Unpacking a large layer shows no progress, and can take many minutes.
constexpr Duration longest_stall = 30min;

/// Where Podman sees its folder. It refuses a long path, and remembers the one that it was given.
os::Path as_podman_sees(const char* part = "") {
  return os::Path(stage) / "images" / part;
}

/// For the calling thread. Podman's own mounts then stay off the host too.
Result<> prepare_for_podman(const os::Path& folder) {
  TRY(os::make_own_folder(folder, 0700));
  TRY(leave_the_hosts_mounts());
  const auto opened = TRY(os::open_file(folder, O_PATH));
  TRY(set_the_stage());
  // A file, since the flag for this has had different names. It would otherwise write in /etc.
  TRY(os::write_file("containers.conf",
                     fmt::format("[network]\nnetwork_config_dir = \"{}/networks\"\n", stage)));
  TRY(os::write_file("auth.json", "{}\n", 0600));
  return bind(opened, as_podman_sees(), true);
}

/// For this thread's Podman alone, since the stage is the thread's own.
Result<> use_login(const RegistryLogin& login) {
  const Json entry{{"auth", os::base64(login.username + ':' + login.password)}};
  return os::write_file("auth.json", to_text(Json{{"auths", {{login.registry, entry}}}}), 0600);
}

/// Returns its standard output. `watch` is given its last line of standard error from time to time,
/// and returns false to have it killed.
Result<std::string> podman(const std::vector<std::string>& words, const os::Path& scratch = stage,
                           const std::function<bool(std::string_view)>& watch = {},
                           int input = -1) {
  os::Program program{
      .arguments = {TRY(os::find_tool("podman", "podman")), "--root", as_podman_sees("store"),
                    "--runroot", as_podman_sees("run"), "--tmpdir", os::Path(stage) / "podman",

                    "--storage-driver=overlay", "--events-backend=none",
                    "--cgroup-manager=cgroupfs"},
      .environment = {fmt::format("PATH={}", os::system_path), "TMPDIR=" + scratch.native(),
                      fmt::format("CONTAINERS_CONF={}/containers.conf", stage),
                      // Or it would fall back on root's own logins.
                      fmt::format("HOME={}", stage),
                      fmt::format("REGISTRY_AUTH_FILE={}/auth.json", stage)}};
  program.arguments.insert(program.arguments.end(), words.begin(), words.end());
  for (const auto* name :
       {"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"}) {
    if (const auto value = os::environment_variable(name); !value.empty())
      program.environment.push_back(fmt::format("{}={}", name, value));
  }
  const auto output = TRY(os::open_file("output", O_WRONLY | O_CREAT | O_TRUNC, 0600));
  const auto errors = TRY(os::open_file("errors", O_WRONLY | O_CREAT | O_TRUNC, 0600));
  program.descriptors = {input, output.get(), errors.get()};
  const pid_t child = TRY(os::spawn(program));
  const auto last_line = [] {
    const auto said = os::read_file("errors").value_or("");
    const auto lines = split(said, '\n');
    return printable(lines.empty() ? "" : lines.back().substr(0, 500));
  };
  const auto ended = os::watch_process(child);
  while (watch && ended && !os::is_readable(ended.get(), 200ms)) {
    if (watch(last_line())) continue;
    kill(child, SIGKILL);
    os::wait_for(child);
    return fail(Code::unavailable, "nothing has come for {}", to_text(longest_stall));
  }
  if (os::wait_for(child) == 0) return os::read_file("output");
  return fail(Code::unavailable, "{}", last_line());
}

Bytes bytes_under(const os::Path& folder) {
  Bytes all;
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator entry(folder, gone), end;
       !gone && entry != end; entry.increment(gone)) {
    if (struct stat status{}; lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode))
      all += Bytes{status.st_size};
  }
  return all;
}

/// Empty unless it is a plain file. Links in an image lead nowhere outside it.
std::string file_in(const os::Fd& root, const std::string& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT};
  const os::Fd file(
      static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return os::read_file(fmt::format("/proc/self/fd/{}", file.get())).value_or("");
}

/// glibc has the names of all its versions in it.
Result<std::optional<int>> glibc_of(const Image& image) {
  std::vector<os::Path> layers;
  layers.reserve(image.layers.size());
  for (const auto& layer : image.layers) layers.push_back(as_podman_sees("store/overlay") / layer);
  TRY(mount_layers(layers, {}, "root"));
  const auto root = TRY(os::open_file("root", O_PATH));
  constexpr std::string_view mark = "GLIBC_2.";
  std::optional<int> newest;
  for (const auto* prefix : {"", "/usr"}) {
    for (const auto* folder : {"lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64", "lib"}) {
      const auto bytes = file_in(root, fmt::format("{}/{}/libc.so.6", prefix, folder));
      for (auto at = bytes.find(mark); at != std::string::npos; at = bytes.find(mark, at + 1)) {
        const auto digits = std::string_view(bytes).substr(at + mark.size(), 3);
        newest = std::max(
            newest, parse_integer<int>(digits.substr(0, digits.find_first_not_of("0123456789"))));
      }
      if (newest) return newest;
    }
  }
  return std::nullopt;
}

/// A NUL would end one field of the plan, and begin another of the image's choosing.
std::string text_without_nul(const std::string& text) {
  return text.substr(0, text.find('\0'));
}

std::vector<std::string> texts_at(const Json& config, const char* key) {
  auto texts =
      optional_at<std::vector<std::string>>(config, key).value_or(std::vector<std::string>());
  for (auto& text : texts) text = text_without_nul(text);
  return texts;
}

Result<Image> inspect(const std::string& digest, const std::string& reference) {
  // A name that cannot move. Podman prunes an image that has none along with one built on it.
  TRY(podman({"tag", digest, "localhost/kept:" + digest}));
  const auto described = parse_json(TRY(podman({"image", "inspect", digest})));
  Image image{.reference = reference, .digest = digest, .pulled_at = os::now()};
  try {
    const auto& found = described.at(0);
    const auto& folders = found.at("GraphDriver").at("Data");
    const auto layers = folders.value("UpperDir", "") + ':' + folders.value("LowerDir", "");
    for (const os::Path layer : split(layers, ':'))
      image.layers.push_back(layer.parent_path().filename() / layer.filename());
    const auto& config = found.at("Config");
    image.environment = texts_at(config, "Env");
    image.directory = text_without_nul(config.value("WorkingDir", ""));
    image.startup = {texts_at(config, "Entrypoint"), texts_at(config, "Cmd"),
                     text_without_nul(config.value("User", ""))};
    image.size = Bytes{found.at("Size").get<std::int64_t>()};
  } catch (const Json::exception& error) {
    return fail(Code::unavailable, "Podman's description of it makes no sense ({})", error.what());
  }
  image.glibc = TRY(glibc_of(image));
  return image;
}

}  // namespace

bool has_layers_of(const Image& image, const os::Path& layers_folder) {
  return std::ranges::all_of(
      image.layers, [&](const std::string& each) { return os::is_present(layers_folder / each); });
}

Result<Image> Images::pull(const std::string& reference, const std::optional<RegistryLogin>& login,
                           const std::function<void(const Progress&)>& report) const {
  TRY(os::find_tool("podman", "podman"));
  auto pulled =
      os::in_background([&]() -> Result<Image> {
        TRY(prepare_for_podman(folder_));
        const auto scratch = as_podman_sees("pulling-").native() + os::hash_hex(reference);
        os::remove_tree(scratch);
        TRY(os::make_own_folder(scratch, 0700));
        Progress progress;
        auto moved_at = std::chrono::steady_clock::now();
        std::vector<std::string> words{"pull", "docker://" + reference};
        if (is_on_loopback(reference)) words.emplace_back("--tls-verify=false");
        const auto watch = [&](std::string_view step) {
          const auto before = std::exchange(
              progress, {std::string(step), std::max(progress.downloaded, bytes_under(scratch))});
          if (before.step != step || before.downloaded != progress.downloaded)
            moved_at = std::chrono::steady_clock::now();
          report(progress);
          return std::chrono::steady_clock::now() - moved_at < longest_stall;
        };
        auto digest = podman(words, scratch, watch);
        const bool is_private = !digest && login && use_login(*login);
        if (is_private) digest = podman(words, scratch, watch);
        os::remove_tree(scratch);
        auto image = TRY(inspect(std::string(trim(TRY(digest))), reference));
        image.is_private = is_private;
        if (is_private) image.holders = {login->holder};
        return image;
      }).get();
  if (pulled) return pulled;
  const auto& said = pulled.error().message;
  const auto says = [&](const char* words) { return said.find(words) != std::string::npos; };
  if (says("unauthorized") || says("authentication required") || says("invalid username")) {
    return fail(Code::permission_denied,
                "cannot pull {}: {}\nIf it is private, log in first: tranche image login {}",
                reference, said, reference.substr(0, reference.find('/')));
  }
  return fail(says("manifest unknown") || says("name unknown") || says("denied")
                  ? Code::not_found
                  : Code::unavailable,
              "cannot pull {}: {}\nCheck the name, and that the server can reach that registry. "
              "For a private image, see: tranche image login --help",
              reference, said);
}

Result<> Images::check(const RegistryLogin& login) const {
  TRY(os::find_tool("podman", "podman"));
  const auto deadline = os::uptime() + 20s;
  const auto taken = os::in_background([&]() -> Result<std::string> {
                       TRY(prepare_for_podman(folder_));
                       TRY(os::write_file("password", login.password, 0600));
                       std::vector<std::string> words{"login", "--username=" + login.username,
                                                      "--password-stdin", login.registry};
                       if (is_on_loopback(login.registry + "/image"))
                         words.emplace_back("--tls-verify=false");
                       return podman(
                           words, stage, [&](std::string_view) { return os::uptime() < deadline; },
                           TRY(os::open_file("password", O_RDONLY)).get());
                     }).get();
  if (taken) return {};
  return fail(Code::permission_denied,
              "cannot log in to {}: {}\nCheck the name and the password, and that the server can "
              "reach that registry.",
              login.registry,
              os::uptime() < deadline ? taken.error().message : "it does not answer");
}

void Images::hand_over_logins(
    const std::function<Result<>(std::vector<RegistryLogin>)>& adopt) const {
  const auto file = folder_ / "auth.json";
  const auto saved = parse_json(os::read_file(file).value_or(""));
  if (!saved.is_object()) return;
  std::vector<RegistryLogin> logins;
  const auto entries = saved.value("auths", Json::object());
  for (const auto& [registry, entry] : entries.items()) {
    const auto both = os::from_base64(entry.value("auth", "")).value_or("");
    const auto colon = both.find(':');
    logins.push_back({"", registry, both.substr(0, colon), both.substr(colon + 1), os::now()});
  }
  if (adopt(std::move(logins))) os::remove_tree(file);
}

Result<> Images::remove(const Image& image) const {
  return os::in_background([&]() -> Result<> {
           TRY(prepare_for_podman(folder_));
           TRY(podman({"rmi", "--force", image.digest}));
           return {};
         })
      .get();
}

}  // namespace tranche::local

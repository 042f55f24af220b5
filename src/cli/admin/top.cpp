#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/output/print.h"
#include "cli/output/terminal.h"
#include "cli/output/top_screen.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "os/clock.h"
#include "os/signals.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_looks = 2s;

Result<Json> look(Session& session) {
  const auto get = [&](const http::Target& target) -> Result<Json> {
    const auto response = TRY(session.send("GET", target, {}, {5s}));
    return parse_json(response.value_or(http::Response{}).body);
  };
  Json view;
  view["status"] = TRY(get({{"status"}}));
  view["history"] = TRY(get({{"history"}, {{"span", "15m"}}}));
  view["queue"] = TRY(get({{"queue"}, {{"limit", std::to_string(TopLayout{}.most_queued + 1)}}}));
  return view;
}

/// The whole window, with keys read one by one, for as long as it lives.
class Window {
 public:
  Window() { take(); }
  ~Window() { let_go(); }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  /// With no cursor, and no wrapping of a line that wide characters have made too long.
  void take() const {
    keys_.redo();
    print("\033[?1049h\033[?25l\033[?7l");
  }

  void let_go() const {
    print("\033[?7h\033[?25h\033[?1049l");
    keys_.undo();
  }

 private:
  TerminalMode keys_{[](termios* it) { it->c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO); }};
};

class Top {
 public:
  explicit Top(Json view) : view_(std::move(view)) {}

  /// After a failure the last view stays, under the reason.
  void update(Result<Json> view) {
    trouble_ = view ? "" : view.error().message.substr(0, view.error().message.find('\n'));
    if (view) view_ = std::move(*view);
  }

  void draw() {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    TopLayout layout{size.ws_col > 0 ? size.ws_col : 80U, processes_.value_or(true)};
    page_ = std::max(size.ws_row > 0 ? size.ws_row : 24, 2) - 1;
    auto lines = top_screen(view_, layout, os::now());
    if (std::ssize(lines) > page_) {
      layout.most_queued = 3;
      lines = top_screen(view_, layout, os::now());
    }
    if (std::ssize(lines) > page_ && !processes_) {
      layout.with_processes = false;
      lines = top_screen(view_, layout, os::now());
    }
    shows_processes_ = layout.with_processes;
    const auto hidden = std::max<std::ptrdiff_t>(std::ssize(lines) - page_, 0);
    first_ = std::clamp<std::ptrdiff_t>(first_, 0, hidden);
    lines.erase(lines.begin(), lines.begin() + first_);
    lines.resize(static_cast<std::size_t>(page_));
    std::string frame = "\033[H";
    for (const auto& [text, is_heading] : lines)
      frame += fmt::format("\033[2K{}{}\033[m\n", is_heading ? "\033[1m" : "", text);
    const auto keys = fmt::format("q quit  p {} processes  {}█ used ▒ allocated ? unknown",
                                  shows_processes_ ? "hide" : "show",
                                  hidden > 0 ? fmt::format("↑↓ {} more lines  ", hidden) : "");
    print(fmt::format(
        "{}\033[2K\033[7m{}\033[m", frame,
        fitted(trouble_.empty() ? keys : "NOT LIVE: " + shown(trouble_), layout.columns)));
  }

  /// Returns whether to go on.
  bool press(std::string_view keys) {
    const std::array<std::pair<std::string_view, std::ptrdiff_t>, 7> moves{{{"j", 1},
                                                                            {"\033[B", 1},
                                                                            {"k", -1},
                                                                            {"\033[A", -1},
                                                                            {" ", page_},
                                                                            {"\033[6~", page_},
                                                                            {"\033[5~", -page_}}};
    for (; !keys.empty(); keys.remove_prefix(1)) {
      if (keys.starts_with('q') || keys == "\033") return false;
      if (keys.starts_with('p')) processes_ = shows_processes_ = !shows_processes_;
      for (const auto& [key, lines] : moves) first_ += keys.starts_with(key) ? lines : 0;
    }
    return true;
  }

 private:
  Json view_;
  std::string trouble_;
  /// Until it is asked, they are shown if they fit.
  std::optional<bool> processes_;
  bool shows_processes_ = true;
  std::ptrdiff_t first_ = 0;
  std::ptrdiff_t page_ = 1;
};

void watch(Session& session, Top top) {
  const os::Signals signals(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP});
  const Window window;
  auto next_look = os::uptime() + between_looks;
  while (true) {
    top.draw();
    std::array watched{pollfd{STDIN_FILENO, POLLIN, 0}, pollfd{signals.fd(), POLLIN, 0}};
    poll(watched.data(), watched.size(),
         static_cast<int>(std::max<Duration>(next_look - os::uptime(), 0s).count()));
    const int signal = signals.take().value_or(SIGWINCH);
    if (signal == SIGTSTP) {
      window.let_go();
      (void)raise(SIGSTOP);
      window.take();
    } else if (signal != SIGWINCH) {
      return;
    }
    if (watched[0].revents != 0) {
      std::array<char, 64> keys{};
      const auto count = read(STDIN_FILENO, keys.data(), keys.size());
      if (count <= 0 || !top.press({keys.data(), static_cast<std::size_t>(count)})) return;
    }
    if (os::uptime() < next_look) continue;
    top.update(look(session));
    next_look = os::uptime() + between_looks;
  }
}

Result<int> show_top(Session& session, const Arguments& typed) {
  auto view = TRY(look(session));
  if (session.wants_json()) {
    print_json(view);
  } else if (typed.has("once") || isatty(STDOUT_FILENO) == 0 || !is_in_foreground()) {
    for (const auto& line : top_screen(view, {.columns = 100}, os::now())) print(line.text + '\n');
  } else {
    watch(session, Top(std::move(view)));
  }
  return 0;
}

}  // namespace

Verb top_verb() {
  return {"top",
          "Watch the cards, their slices and processes, the queue and the projects",
          show_top,
          {{"--once", "Print one screen, as it does when it is at no terminal"}}};
}

}  // namespace tranche::cli

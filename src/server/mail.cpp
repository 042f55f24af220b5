#include "server/mail.h"

#include <poll.h>
#include <sys/mman.h>

#include <csignal>

#include <fmt/chrono.h>

#include "core/text.h"
#include "os/process.h"
#include "os/secrets.h"

namespace tranche::server {
namespace {

constexpr int longest_sendmail_ms = 30'000;

bool is_plain_ascii(char letter) {
  return letter >= ' ' && letter < '\x7F';
}

/// RFC 2047, in words that are short enough for a line each, and end between characters.
std::string as_header(std::string_view text) {
  if (std::ranges::all_of(text, is_plain_ascii) && text.find("=?") == std::string_view::npos)
    return std::string(text);
  constexpr std::size_t bytes_in_a_word = 18;
  std::vector<std::string> words;
  while (!text.empty()) {
    auto part = shortened(text, bytes_in_a_word, "");
    if (part.empty()) part = text.substr(0, 1);
    text.remove_prefix(part.size());
    auto& word = words.emplace_back("=?UTF-8?Q?");
    for (const char byte : part) word += fmt::format("={:02X}", static_cast<unsigned char>(byte));
    word += "?=";
  }
  return join(words, "\n ");
}

/// RFC 2045, which any relay takes, whatever the letters and however long the lines.
std::string as_quoted_printable(std::string_view text) {
  constexpr std::size_t longest_line = 72;
  std::string encoded;
  std::size_t column = 0;
  for (const char letter : text) {
    if (letter == '\n') {
      encoded += letter;
      column = 0;
      continue;
    }
    if (column >= longest_line) {
      encoded += "=\n";
      column = 0;
    }
    const auto piece = is_plain_ascii(letter) && letter != '='
                           ? std::string(1, letter)
                           : fmt::format("={:02X}", static_cast<unsigned char>(letter));
    encoded += piece;
    column += piece.size();
  }
  return encoded;
}

/// One that is sent twice has the same Message-ID, by which mailboxes drop the second.
std::string message_of(const Notification& it, const std::string& from) {
  const auto date = fmt::gmtime(std::chrono::system_clock::to_time_t(it.at));
  return fmt::format(
      "From: Tranche <{}>\nTo: {}\nSubject: {}\nDate: {:%a, %d %b %Y %H:%M:%S} +0000\n"
      "Message-ID: <{}{}>\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
      "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n{}",
      from, it.to, as_header("[Tranche] " + it.subject), date, os::hash_hex(it.id).substr(0, 32),
      from.substr(from.find('@')), as_quoted_printable(it.text));
}

Result<> run_sendmail(const os::Path& sendmail, const std::string& from, const std::string& to,
                      std::string_view message, int interrupt) {
  const os::Fd input(memfd_create("mail", MFD_CLOEXEC));
  if (!input || !os::write_all(input.get(), message) || lseek(input.get(), 0, SEEK_SET) != 0)
    return os::cannot("write a mail");
  const pid_t child = TRY(os::spawn({.arguments = {sendmail, "-i", "-f", from, "--", to},
                                     .environment = {fmt::format("PATH={}", os::system_path)},
                                     .descriptors = {input.get()}}));
  const auto ended = os::watch_process(child);
  std::array<pollfd, 2> watched{{{ended.get(), POLLIN, 0}, {interrupt, POLLIN, 0}}};
  if (ended &&
      (poll(watched.data(), watched.size(), longest_sendmail_ms) <= 0 || watched[0].revents == 0))
    kill(child, SIGKILL);
  const int status = os::wait_for(child);
  if (status == 0) return {};
  return fail(Code::unavailable, "{} exited with status {}", sendmail.native(), status);
}

}  // namespace

Result<> mail(const Notification& notification, const MailSettings& settings, int interrupt) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const auto from = settings.from.empty() ? fmt::format("tranche@{}", host.data()) : settings.from;
  const auto message = message_of(notification, from);
  if (!settings.relay)
    return run_sendmail(settings.sendmail.value_or(""), from, notification.to, message, interrupt);
  std::string on_the_wire;
  for (const char letter : message) on_the_wire += letter == '\n' ? "\r\n" : std::string(1, letter);
  return http::send_mail(*settings.relay, from, notification.to, on_the_wire, interrupt);
}

}  // namespace tranche::server

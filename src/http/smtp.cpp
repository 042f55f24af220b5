#include "http/smtp.h"

#include <memory>

#include <curl/curl.h>

#include "http/url.h"
#include "os/fd.h"

namespace tranche::http {
namespace {

constexpr long longest_delivery_seconds = 30;

std::size_t read_message(char* into, std::size_t size, std::size_t count, void* rest) {
  auto& left = *static_cast<std::string_view*>(rest);
  const auto taken = left.copy(into, size * count);
  left.remove_prefix(taken);
  return taken;
}

int is_interrupted(void* interrupt, curl_off_t /*total*/, curl_off_t /*now*/, curl_off_t /*total*/,
                   curl_off_t /*now*/) {
  return os::is_readable(*static_cast<int*>(interrupt)) ? 1 : 0;
}

long use_of_tls(const SmtpRelay& relay) {
  const auto as_http = Address::parse("http" + relay.url.substr(relay.url.find("://")));
  if (as_http && as_http->is_loopback()) return CURLUSESSL_NONE;
  return relay.user.empty() ? CURLUSESSL_TRY : CURLUSESSL_ALL;
}

}  // namespace

Result<> send_mail(const SmtpRelay& relay, const std::string& from, const std::string& to,
                   std::string_view message, int interrupt) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(),
                                                                 curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> recipients(
      curl_slist_append(nullptr, to.c_str()), curl_slist_free_all);
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(easy.get(), option, value);
  };
  std::array<char, CURL_ERROR_SIZE> why{};
  set(CURLOPT_URL, relay.url.c_str());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_USE_SSL, use_of_tls(relay));
  if (!relay.user.empty()) {
    set(CURLOPT_USERNAME, relay.user.c_str());
    set(CURLOPT_PASSWORD, relay.password.c_str());
  }
  set(CURLOPT_MAIL_FROM, from.c_str());
  set(CURLOPT_MAIL_RCPT, recipients.get());
  set(CURLOPT_UPLOAD, 1L);
  set(CURLOPT_READFUNCTION, read_message);
  set(CURLOPT_READDATA, &message);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, is_interrupted);
  set(CURLOPT_XFERINFODATA, &interrupt);
  set(CURLOPT_TIMEOUT, longest_delivery_seconds);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_ERRORBUFFER, why.data());
  const auto code = curl_easy_perform(easy.get());
  if (code == CURLE_OK) return {};
  long reply = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &reply);
  // 550 to 553 are of the address. Any other refusal may be of a relay that is still to be set up.
  return fail(reply >= 550 && reply <= 553 ? Code::invalid_argument : Code::unavailable, "{}",
              why.front() != 0 ? why.data() : curl_easy_strerror(code));
}

}  // namespace tranche::http

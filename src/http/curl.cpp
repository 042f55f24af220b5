#include "http/curl.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "os/process.h"
#include "os/unix_socket.h"

namespace tranche::http {
namespace {

bool is_loopback(const sockaddr& peer) {
  if (peer.sa_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in&>(peer).sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
}

CURLM* new_multi() {
  // Once, and before any other call from any thread.
  [[maybe_unused]] static const auto started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_multi_init();
}

}  // namespace

Curl::Curl(Address address, std::string authorities, Route route)
    : address_(std::move(address)),
      authorities_(std::move(authorities)),
      route_(route),
      multi_(new_multi(), curl_multi_cleanup),
      easy_(curl_easy_init(), curl_easy_cleanup) {}

Curl::~Curl() {
  curl_multi_remove_handle(multi_.get(), easy_.get());
}

curl_socket_t Curl::open_socket(void* self, curlsocktype /*purpose*/, curl_sockaddr* peer) {
  auto& it = *static_cast<Curl*>(self);
  if (it.has_token_in_the_clear_ && !is_loopback(peer->addr)) {
    it.refusal_ = {Code::invalid_argument,
                   "the token would cross the network unencrypted.\nUse https://."};
    return CURL_SOCKET_BAD;
  }
  return os::make_socket(peer->family, peer->socktype).release();
}

void Curl::set_authorities() {
  if (auto& pinned = address_.pinned; !pinned.empty()) {
    curl_blob blob{pinned.data(), pinned.size(), CURL_BLOB_COPY};
    set(CURLOPT_CAINFO_BLOB, &blob);
    set(CURLOPT_CAINFO, nullptr);
    set(CURLOPT_CAPATH, nullptr);
    return;
  }
  // libcurl leaves OpenSSL's variables to its caller.
  const auto file = authorities_.empty() ? os::environment_variable("SSL_CERT_FILE") : authorities_;
  if (!file.empty()) set(CURLOPT_CAINFO, file.c_str());
  if (const auto folder = os::environment_variable("SSL_CERT_DIR"); !folder.empty())
    set(CURLOPT_CAPATH, folder.c_str());
  if (!authorities_.empty()) set(CURLOPT_CAPATH, nullptr);
}

void Curl::aim(const Request& request, const RequestLimits& limits) {
  curl_multi_remove_handle(multi_.get(), easy_.get());
  curl_easy_reset(easy_.get());
  refusal_.reset();
  const bool is_unix = !address_.socket.empty();
  has_token_in_the_clear_ = !is_unix && !address_.tls && !request.authorization.empty();

  set(CURLOPT_URL, ((is_unix ? "http://localhost" : address_.origin()) + request.target).c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_ERRORBUFFER, message_.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, std::max<long>(limits.longest.count(), 1));
  // Otherwise it waits, past the deadline, for a name lookup that hangs.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
  set(CURLOPT_OPENSOCKETDATA, this);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set_authorities();
  if (route_ == Route::direct || is_unix || address_.is_loopback() || has_token_in_the_clear_)
    set(CURLOPT_PROXY, "");
}

Result<> Curl::perform(const RequestLimits& limits) {
  constexpr int longest_poll_ms = 1000;
  os::ShortPath way;
  if (!address_.socket.empty()) {
    auto found = os::ShortPath::to(address_.socket);
    if (!found) return fail(Code::unavailable, "{}", std::generic_category().message(errno));
    way = std::move(*found);
    set(CURLOPT_UNIX_SOCKET_PATH, way.text.c_str());
  }
  curl_multi_add_handle(multi_.get(), easy_.get());
  while (true) {
    int count = 0;
    if (const auto code = curl_multi_perform(multi_.get(), &count); code != CURLM_OK)
      return fail(Code::unavailable, "{}", curl_multi_strerror(code));
    if (const auto* done = curl_multi_info_read(multi_.get(), &count))
      return outcome_of(done->data.result);
    curl_waitfd interrupt{limits.interrupt, CURL_WAIT_POLLIN, 0};
    curl_multi_poll(multi_.get(), &interrupt, limits.interrupt < 0 ? 0 : 1, longest_poll_ms,
                    nullptr);
    if (interrupt.revents != 0) return fail(Code::unavailable, "it was interrupted");
  }
}

Result<> Curl::outcome_of(CURLcode code) const {
  if (code == CURLE_OK || code == CURLE_WRITE_ERROR) return {};
  if (refusal_) return Failure(*refusal_);
  const std::string_view said =
      message_.front() != '\0' ? message_.data() : curl_easy_strerror(code);
  long error = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_OS_ERRNO, &error);
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return fail(Code::unavailable, "it did not answer in time");
    case CURLE_COULDNT_CONNECT:
      return fail(Code::unavailable, "{}",
                  error != 0 ? std::generic_category().message(static_cast<int>(error)) : said);
    case CURLE_PARTIAL_FILE:
      return fail(Code::unavailable, "its answer was cut short");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CONNECT_ERROR:
      // A server that goes away during the handshake may be back in a moment.
      if (said.find("SSL_connect") != std::string_view::npos ||
          said.find("failure: ") != std::string_view::npos)
        return fail(Code::unavailable, "{}", said);
      if (!address_.pinned.empty()) {
        return fail(Code::invalid_argument,
                    "{}.\nIts certificate is not the one that was pinned. If an administrator has "
                    "changed it, log in again: tranche login {}",
                    said, address_.origin());
      }
      return fail(Code::invalid_argument,
                  "{}.\nCheck the host's name and that it serves TLS. For a private authority, set "
                  "SSL_CERT_FILE to its certificate, or use `tranche login`.",
                  said);
    default:
      return fail(Code::unavailable, "{}", said);
  }
}

}  // namespace tranche::http

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include <curl/curl.h>

#include "http/client.h"

namespace tranche::http {

/// libcurl, set up to reach one server. It keeps its connection from one transfer to the next.
class Curl {
 public:
  enum class Route : std::uint8_t { direct, by_any_proxy };

  /// `authorities` is a PEM file, or empty for the system's.
  Curl(Address address, std::string authorities, Route route);
  ~Curl();
  Curl(const Curl&) = delete;
  Curl& operator=(const Curl&) = delete;

  /// Forgets the last transfer's options, and sets those that say where this one goes.
  void aim(const Request& request, const RequestLimits& limits);

  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  /// Carries the transfer out. A callback of the caller's that stops it is no failure.
  Result<> perform(const RequestLimits& limits);

  [[nodiscard]] CURL* handle() const { return easy_.get(); }

 private:
  static curl_socket_t open_socket(void* self, curlsocktype purpose, curl_sockaddr* peer);
  void set_authorities();
  [[nodiscard]] Result<> outcome_of(CURLcode code) const;

  Address address_;
  std::string authorities_;
  Route route_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_;

  // Of the transfer that is under way.
  bool has_token_in_the_clear_ = false;
  std::optional<Error> refusal_;
  std::array<char, CURL_ERROR_SIZE> message_{};
};

}  // namespace tranche::http

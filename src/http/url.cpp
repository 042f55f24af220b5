#include "http/url.h"

#include <boost/url.hpp>
// Boost.URL has no compiled library before 1.82.
#include <boost/version.hpp>
#if BOOST_VERSION < 108200
#include <boost/url/src.hpp>
#endif

#include "core/text.h"

namespace tranche::http {
namespace {

namespace urls = boost::urls;

bool has_good_port(const urls::authority_view& authority) {
  return parse_integer<std::uint16_t>(std::string(authority.port())).has_value();
}

}  // namespace

Result<Target> Target::parse(std::string_view text) {
  const auto url = urls::parse_origin_form(text);
  if (!url)
    return fail(Code::invalid_argument, "the path is malformed.\nPercent-encode its parts.");
  Target target;
  for (const auto& segment : url->segments()) target.segments.push_back(segment);
  for (const auto& parameter : url->params()) target.query[parameter.key] = parameter.value;
  return target;
}

std::string percent_encoded(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

std::string Target::encoded() const {
  std::string text;
  for (const auto& segment : segments) text += '/' + percent_encoded(segment);
  return query.empty() ? text : text + '?' + encoded_query();
}

std::string Target::encoded_query() const {
  std::vector<std::string> pairs;
  pairs.reserve(query.size());
  for (const auto& [key, value] : query)
    pairs.push_back(percent_encoded(key) + '=' + percent_encoded(value));
  return join(pairs, "&");
}

Result<Address> Address::parse(std::string_view text) {
  if (text.starts_with("unix:") && text.size() > 5) return Address{std::string(text.substr(5))};
  if (const auto url = urls::parse_uri(text); url && !url->host().empty()) {
    const bool tls = url->scheme_id() == urls::scheme::https;
    const bool known = tls || url->scheme_id() == urls::scheme::http;
    if (known && url->path().size() <= 1 && (!url->has_port() || has_good_port(url->authority()))) {
      const auto* usual_port = tls ? "443" : "80";
      return Address{"", url->host_address(),
                     url->has_port() ? std::string(url->port()) : usual_port, tls};
    }
  }
  return fail(Code::invalid_argument,
              "\"{}\" is not a server's address.\nWrite unix:PATH, https://HOST:PORT or "
              "http://127.0.0.1:PORT.",
              printable(text));
}

Result<Address> Address::parse_listen(std::string_view text) {
  const auto authority = urls::parse_authority(text);
  if (!authority || authority->host().empty() || !has_good_port(*authority)) {
    return fail(Code::invalid_argument,
                "\"{}\" is not an address to listen on.\nWrite HOST:PORT, such as 127.0.0.1:7447.",
                printable(text));
  }
  return Address{"", authority->host_address(), std::string(authority->port())};
}

std::string Address::text() const {
  if (!socket.empty()) return "unix:" + socket;
  return fmt::format("{}://{}:{}", tls ? "https" : "http",
                     host.find(':') == std::string::npos ? host : '[' + host + ']', port);
}

std::string Address::authority() const {
  const auto name = host.find(':') == std::string::npos ? host : '[' + host + ']';
  return port == (tls ? "443" : "80") ? name : name + ':' + port;
}

Result<Url> Url::parse(std::string_view text) {
  if (const auto url = urls::parse_uri(text); url && url->has_authority()) {
    const auto address = Address::parse(std::string(url->encoded_origin()));
    auto target = std::string(url->encoded_target());
    if (address && address->socket.empty())
      return Url{*address, target.starts_with('/') ? target : '/' + target};
  }
  return fail(Code::invalid_argument,
              "\"{}\" is not an address on the web.\nWrite it like https://HOST/PATH.",
              printable(text.substr(0, 200)));
}

Result<Url> Url::follow(std::string_view location) const {
  const auto here = address.text() + target;
  const auto base = urls::parse_uri(here);
  const auto reference = urls::parse_uri_reference(location);
  urls::url resolved;
  if (base && reference && !reference->has_scheme() && urls::resolve(*base, *reference, resolved))
    return parse(resolved.buffer());
  // As it is, since a signature may cover its very spelling.
  return parse(location);
}

}  // namespace tranche::http

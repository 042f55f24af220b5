#include "api/router/pages.h"

#include "api/router/console_pack.h"
#include "core/text.h"
#include "http/gzip.h"

namespace tranche::api {
namespace {

/// xterm.js writes style elements, so styles may be inline. Scripts may not.
constexpr const char* policy =
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

struct File {
  std::string_view type;
  std::string_view plain;
  std::string_view gzipped;
};

/// console/pack.ts has the format.
std::map<std::string_view, File> unpack(std::string_view pack) {
  const auto take = [&](std::size_t length) {
    const auto taken = pack.substr(0, length);
    pack.remove_prefix(taken.size());
    return taken;
  };
  std::map<std::string_view, File> files;
  while (!pack.empty()) {
    const auto fields = split(trim(take(pack.find('\n') + 1)), '\t');
    const auto length = [&](std::size_t field) {
      return parse_integer<std::size_t>(fields.at(field)).value_or(0);
    };
    files[fields.at(0)] = {fields.at(1), take(length(2)), take(length(3))};
  }
  return files;
}

}  // namespace

std::optional<http::Response> page_for(const http::Request& request) {
  static const auto files = unpack(console_pack());
  const auto path = std::string_view(request.target).substr(0, request.target.find('?'));
  const auto found = files.find(path == "/" ? "/index.html" : path);
  if (found == files.end() || (request.method != "GET" && request.method != "HEAD"))
    return std::nullopt;
  const auto& file = found->second;
  const bool takes_gzip = http::takes_gzip(request);
  http::Response response{200,
                          std::string(takes_gzip ? file.gzipped : file.plain),
                          {{"Content-Type", std::string(file.type)},
                           {"Content-Security-Policy", policy},
                           {"Cross-Origin-Opener-Policy", "same-origin"},
                           {"Referrer-Policy", "same-origin"},
                           {"Vary", "Accept-Encoding"}}};
  if (takes_gzip) response.headers["Content-Encoding"] = "gzip";
  // Their names have a hash of what is in them.
  if (path.starts_with("/assets/"))
    response.headers["Cache-Control"] = "max-age=31536000, immutable";
  return response;
}

}  // namespace tranche::api

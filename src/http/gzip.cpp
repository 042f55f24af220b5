#include "http/gzip.h"

#include <zlib.h>

namespace tranche::http {

bool takes_gzip(const Request& request) {
  return request.header("accept-encoding").find("gzip") != std::string::npos;
}

void gzip(Response& response) {
  constexpr std::size_t shortest = 16'384;
  constexpr int window_with_gzips_header = MAX_WBITS + 16;
  auto& body = response.body;
  z_stream stream{};
  if (body.size() < shortest ||
      deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzips_header, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    return;
  std::string packed(deflateBound(&stream, body.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(body.data());
  stream.avail_in = static_cast<uInt>(body.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) == Z_STREAM_END) {
    body = packed.substr(0, stream.total_out);
    response.headers["Content-Encoding"] = "gzip";
  }
  deflateEnd(&stream);
}

}  // namespace tranche::http

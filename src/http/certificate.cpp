#include <openssl/pem.h>
#include <openssl/x509.h>

#include "core/text.h"
#include "http/client.h"
#include "http/curl.h"

namespace tranche::http {
namespace {

Result<std::string> fingerprint_of(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  std::array<unsigned char, 32> digest{};
  if (!certificate || X509_digest(certificate.get(), EVP_sha256(), digest.data(), nullptr) != 1)
    return fail(Code::invalid_argument, "it shows no certificate.\nCheck that it serves TLS.");
  std::vector<std::string> bytes;
  bytes.reserve(digest.size());
  for (const auto byte : digest) bytes.push_back(fmt::format("{:02X}", byte));
  return join(bytes, ":");
}

}  // namespace

Result<Certificate> top_certificate_of(const Address& address, bool verifies) {
  Curl curl(address, "", Curl::Route::by_any_proxy);
  curl.aim({.target = "/"}, {});
  for (const auto option : {CURLOPT_CONNECT_ONLY, CURLOPT_HTTPPROXYTUNNEL, CURLOPT_CERTINFO})
    curl.set(option, 1L);
  curl.set(CURLOPT_SSL_VERIFYPEER, verifies ? 1L : 0L);
  curl.set(CURLOPT_SSL_VERIFYHOST, verifies ? 2L : 0L);
  TRY(curl.perform({}));
  curl_certinfo* chain = nullptr;
  curl_easy_getinfo(curl.handle(), CURLINFO_CERTINFO, &chain);
  Certificate top;
  for (const auto* line = chain != nullptr && chain->num_of_certs > 0
                              ? chain->certinfo[chain->num_of_certs - 1]
                              : nullptr;
       line != nullptr; line = line->next) {
    const std::string_view text = line->data;
    if (text.starts_with("Cert:")) top.pem = text.substr(text.find(':') + 1);
    if (text.starts_with("Subject:")) top.subject = text.substr(text.find(':') + 1);
  }
  top.fingerprint = TRY(fingerprint_of(top.pem));
  return top;
}

}  // namespace tranche::http

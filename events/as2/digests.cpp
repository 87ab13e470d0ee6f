#include "events/as2/digests.hpp"

#include <algorithm>
#include <array>

#include <absl/strings/escaping.h>

#include "events/as2/mime_headers.hpp"
#include "events/as2/openssl.hpp"

namespace waybill::as2 {

std::string_view get_digest_name(DigestAlgorithm algorithm) {
  // Older products do not know sha-1.
  constexpr std::array<std::string_view, 5> names{"sha1", "sha-224", "sha-256", "sha-384", "sha-512"};
  return names.at(std::to_underlying(algorithm));
}

std::optional<DigestAlgorithm> parse_digest_name(std::string_view name) {
  std::string normalized = to_lower_case(trim_whitespace(name));
  std::erase_if(normalized, [](char character) { return character == '-' || character == '_'; });
  for (const DigestAlgorithm algorithm : schema::EnumValuesAs2Digest()) {
    if (normalized.ends_with(EnumNameAs2Digest(algorithm))) return algorithm;
  }
  return std::nullopt;
}

const EVP_MD* get_openssl_digest(DigestAlgorithm algorithm) {
  constexpr std::array getters{EVP_sha1, EVP_sha224, EVP_sha256, EVP_sha384, EVP_sha512};
  return getters.at(std::to_underlying(algorithm))();
}

Digests::Digests(const std::vector<DigestAlgorithm>& algorithms)
    : chain_(BIO_new(BIO_s_null()), BIO_free_all) {
  check_openssl(chain_ != nullptr, "start a digest");
  for (const DigestAlgorithm algorithm : algorithms) {
    if (std::ranges::contains(algorithms_, algorithm)) continue;
    BioPtr filter(BIO_new(BIO_f_md()));
    check_openssl(filter && BIO_set_md(filter.get(), get_openssl_digest(algorithm)) > 0, "start a digest");
    chain_.reset(BIO_push(filter.release(), chain_.release()));
    algorithms_.insert(algorithms_.begin(), algorithm);
  }
}

void Digests::add(std::string_view bytes) {
  std::size_t size = 0;
  check_openssl(bytes.empty() || BIO_write_ex(chain_.get(), bytes.data(), bytes.size(), &size) > 0,
                "compute a digest");
}

std::string Digests::get_base64(DigestAlgorithm algorithm) const {
  BIO* filter = chain_.get();
  for (std::size_t index = 0; algorithms_.at(index) != algorithm; ++index) filter = BIO_next(filter);
  EVP_MD_CTX* context = nullptr;
  BIO_get_md_ctx(filter, &context);
  const std::unique_ptr<EVP_MD_CTX, Deleter<EVP_MD_CTX_free>> copy(EVP_MD_CTX_new());
  std::array<char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  check_openssl(copy && EVP_MD_CTX_copy_ex(copy.get(), context) &&
                    EVP_DigestFinal_ex(copy.get(), to_unsigned(digest.data()), &size),
                "compute a digest");
  return absl::Base64Escape({digest.data(), size});
}

}  // namespace waybill::as2

#include "tools/server/api/sign_on/id_token.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <jwt.h>
#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "events/support/json/document.hpp"
#include "events/support/json/names.hpp"

namespace waybill::api {
namespace {

constexpr std::size_t signing_key_count_max = 100;
constexpr std::size_t audience_count_max = 100;
constexpr std::size_t key_parameter_bytes_max = 4 * limits::kib;
constexpr double clock_skew_seconds_max = 60;
/// libjwt also accepts HS256 and its like, for which it would use a public key as the secret.
constexpr std::string_view signature_algorithms[] = {"RS256", "RS384", "RS512", "ES256", "ES384", "ES512"};

/// Empty if `text` is invalid.
std::string decode_base64url(std::string_view text) {
  std::string bytes;
  return absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes) ? bytes : "";
}

bool is_string_equal(json::Value value, std::string_view text) {
  return value.has_type(json::Type::string) && value.get_string(SIZE_MAX) == text;
}

/// Empty unless `jwk` is a valid RSA or EC key.
std::string convert_jwk_to_pem(json::Value jwk) {
  const auto decode = [&](const char* name) {
    return decode_base64url(jwk[name].get_string(key_parameter_bytes_max));
  };
  const auto decode_number = [&](const char* name) {
    const std::string bytes = decode(name);
    return std::shared_ptr<BIGNUM>(
        BN_bin2bn(reinterpret_cast<const unsigned char*>(bytes.data()), std::ssize(bytes), nullptr), BN_free);
  };
  const bool is_rsa = is_string_equal(jwk["kty"], "RSA");
  if (!is_rsa && !is_string_equal(jwk["kty"], "EC")) return {};

  // `builder` refers to these four until it has built the parameters.
  const auto modulus = is_rsa ? decode_number("n") : nullptr,
             exponent = is_rsa ? decode_number("e") : nullptr;
  const std::string curve(is_rsa ? "" : jwk["crv"].get_string());
  const std::string uncompressed_point = is_rsa ? "" : '\x04' + decode("x") + decode("y");
  const std::shared_ptr<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (is_rsa) {
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else {
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, uncompressed_point.data(),
                                     uncompressed_point.size());
  }
  const std::shared_ptr<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const std::shared_ptr<EVP_PKEY_CTX> context(
      EVP_PKEY_CTX_new_from_name(nullptr, is_rsa ? "RSA" : "EC", nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* created_key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) != 1 ||
      EVP_PKEY_fromdata(context.get(), &created_key, EVP_PKEY_PUBLIC_KEY, parameters.get()) != 1)
    return {};
  const std::shared_ptr<EVP_PKEY> key(created_key, EVP_PKEY_free);
  const std::shared_ptr<BIO> output(BIO_new(BIO_s_mem()), BIO_free);
  if (PEM_write_bio_PUBKEY(output.get(), key.get()) != 1) return {};
  char* pem = nullptr;
  const long size = BIO_get_mem_data(output.get(), &pem);
  return std::string(pem, size);
}

bool is_signed_by(const std::string& token, json::Value header, json::Value jwk) {
  if (jwk["use"] && !is_string_equal(jwk["use"], "sig")) return false;
  if (header["kid"] && !is_string_equal(jwk["kid"], header["kid"].get_string())) return false;
  // Without a key, libjwt would skip the check.
  const std::string pem = convert_jwk_to_pem(jwk);
  if (pem.empty()) return false;
  jwt_t* decoded = nullptr;
  const int error = jwt_decode(&decoded, token.c_str(), reinterpret_cast<const unsigned char*>(pem.data()),
                               std::ssize(pem));
  jwt_free(decoded);
  return error == 0;
}

void check_id_token_signature(const std::string& token, json::Value header, json::Value key_set) {
  const std::string_view algorithm = header["alg"].get_string();
  if (!std::ranges::contains(signature_algorithms, algorithm)) {
    header["alg"].throw_invalid_value(fmt::format("is {}; make the provider sign with one of {}",
                                                  make_excerpt(algorithm),
                                                  fmt::join(signature_algorithms, ", ")));
  }
  for (const json::Value jwk : key_set["keys"].get_items(signing_key_count_max)) {
    if (is_signed_by(token, header, jwk)) return;
  }
  throw make_invalid_request("the signature matches no key at the provider's jwks_uri");
}

bool has_audience(json::Value audience, std::string_view client_id) {
  if (!audience.has_type(json::Type::array)) return is_string_equal(audience, client_id);
  for (const json::Value item : audience.get_items(audience_count_max)) {
    if (is_string_equal(item, client_id)) return true;
  }
  return false;
}

void check_id_token_claims(json::Value claims, const IdTokenExpectation& expected) {
  if (!is_string_equal(claims["iss"], expected.issuer))
    claims["iss"].throw_invalid_value("is not oidc.issuer");
  if (!has_audience(claims["aud"], expected.client_id))
    claims["aud"].throw_invalid_value("lacks oidc.client_id");
  if (claims["azp"] && !is_string_equal(claims["azp"], expected.client_id))
    claims["azp"].throw_invalid_value("is not oidc.client_id");
  if (!is_string_equal(claims["nonce"], expected.nonce))
    claims["nonce"].throw_invalid_value("is not that of this sign-in");
  const double now_seconds = static_cast<double>(expected.now) / 1000;
  if (claims["exp"].get_number() < now_seconds - clock_skew_seconds_max)
    claims["exp"].throw_invalid_value("is in the past; compare the clocks of the server and the provider");
  if (claims["nbf"] && claims["nbf"].get_number() > now_seconds + clock_skew_seconds_max)
    claims["nbf"].throw_invalid_value("is in the future; compare the clocks of the server and the provider");
  claims["sub"].get_nonempty_string();
}

}  // namespace

std::string verify_id_token(const std::string& token, json::Value key_set,
                            const IdTokenExpectation& expected) {
  const std::vector<std::string> parts = absl::StrSplit(token, '.');
  // libjwt reads up to the first NUL.
  if (parts.size() != 3 || token.contains('\0'))
    throw make_invalid_request("it is not a signed JWT; turn off the provider's encryption of ID tokens");
  check_id_token_signature(token, json::Document(decode_base64url(parts[0]), "the header", {}).root(),
                           key_set);
  std::string claims = decode_base64url(parts[1]);
  check_id_token_claims(json::Document(claims, "the payload", {}).root(), expected);
  return claims;
}

}  // namespace waybill::api

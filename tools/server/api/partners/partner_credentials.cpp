// Validates and encrypts a partner's credentials.
#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "actors/executors/delivery/credentials.hpp"
#include "actors/executors/file_transfer/ssh_private_key.hpp"
#include "actors/executors/http/webhook_signer.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

using delivery::Credential;

constexpr std::size_t pem_bytes_max = 64 * limits::kib;
constexpr std::size_t credential_line_bytes_max = 8 * limits::kib;
constexpr std::size_t token_parameters_max = 32;

/// A line break in a credential would inject another header or FTP command.
std::string read_credential_line(json::Value value) {
  const std::string_view text = value.get_string(credential_line_bytes_max);
  if (std::ranges::any_of(text, absl::ascii_iscntrl))
    value.throw_invalid_value("must not hold control characters");
  return std::string(text);
}

template <class Object>
std::unique_ptr<Object, void (*)(Object*)> parse_pem(const std::string& text,
                                                     Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
                                                     void (*free)(Object*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(text.c_str(), -1), BIO_free);
  // Without a password argument, OpenSSL would prompt on the terminal.
  char no_password[] = "";
  Object* const object = read(input.get(), nullptr, nullptr, no_password);
  ERR_clear_error();
  return {object, free};
}

Credential read_webhook_secrets(json::Value value) {
  Credential keys;
  const auto add = [&](json::Value secret) {
    const auto key = delivery::decode_webhook_secret(secret.get_string());
    if (!key)
      secret.throw_invalid_value("must be whsec_ and base64, such as whsec_$(openssl rand -base64 32)");
    keys.emplace(std::to_string(keys.size() + 1), *key);
  };
  if (!value.has_type(json::Type::array)) {
    add(value);
    return keys;
  }
  for (const json::Value secret : value.get_items(2)) add(secret);
  if (keys.empty()) value.throw_invalid_value("must hold one or two secrets; null removes them");
  return keys;
}

Credential read_partner_headers(json::Value object) {
  Credential headers;
  for (const auto& header : read_headers(object)) headers.emplace(header->name, header->value);
  return headers;
}

void read_token_parameters(json::Value object, Credential& auth) {
  constexpr auto reserved =
      std::to_array<std::string_view>({"grant_type", "client_id", "client_secret", "scope"});
  for (const json::Value parameter : object.get_members(token_parameters_max)) {
    const std::string_view name = parameter.key();
    if (name.empty() || name.size() > limits::name_bytes_max)
      parameter.throw_invalid_value("is not the name of a form field");
    if (std::ranges::contains(reserved, name))
      parameter.throw_invalid_value("is set by waybill, from the other fields of auth");
    auth.emplace(std::string(delivery::token_parameter_prefix).append(name), read_credential_line(parameter));
  }
}

Credential read_partner_auth(json::Value object, const delivery::PartnerUrl& url,
                             const EngineSettings& engine_settings) {
  const json::Value type = object["type"];
  const std::string_view type_name = type.get_choice({"basic", "oauth2", "ssh_key"});
  Credential auth;
  const auto copy_field = [&](std::string_view name) {
    auth.emplace(name, read_credential_line(object[name]));
  };
  auth.emplace("type", type_name);
  if (type_name == "basic") {
    object.require_object({"type", "username", "password"});
    copy_field("username");
    copy_field("password");
    if (delivery::is_http_url(url.scheme) && auth.get("username").contains(':')) {
      object["username"].throw_invalid_value("must not hold a colon");
    }
  } else if (type_name == "oauth2") {
    object.require_object(
        {"type", "token_url", "client_id", "client_secret", "scope", "parameters", "client_authentication"});
    if (!delivery::is_http_url(url.scheme))
      type.throw_invalid_value("\"oauth2\" is only for an http or https url");
    if (!delivery::is_http_url(read_partner_url(object["token_url"], engine_settings).scheme)) {
      object["token_url"].throw_invalid_value("must be http or https");
    }
    for (const std::string_view name : {"token_url", "client_id", "client_secret"}) copy_field(name);
    if (object["scope"]) copy_field("scope");
    if (const json::Value method = object["client_authentication"])
      auth.emplace("client_authentication", method.get_choice({"basic", "body"}));
    if (const json::Value parameters = object["parameters"]) read_token_parameters(parameters, auth);
  } else {
    object.require_object({"type", "username", "private_key", "passphrase", "password"});
    if (url.scheme != "sftp") type.throw_invalid_value("\"ssh_key\" is only for an sftp url");
    copy_field("username");
    const std::string key_text = read_pem_text(object["private_key"]);
    if (object["passphrase"]) copy_field("passphrase");
    if (object["password"]) copy_field("password");
    try {
      // Only the checked block is stored, so that no other block of the text is ever decrypted.
      auth.emplace("private_key", delivery::extract_checked_key_block(key_text));
      delivery::import_private_key(auth.get("private_key"), auth.get("passphrase"));
    } catch (const std::invalid_argument& error) {
      object["private_key"].throw_invalid_value(error.what());
    }
  }
  return auth;
}

Credential read_partner_tls(json::Value object) {
  object.require_object({"certificate", "key", "ca"});
  Credential tls;
  const auto copy_certificate = [&](std::string_view name) {
    const std::string& text = tls.emplace(name, read_pem_text(object[name])).first->second;
    auto certificate = parse_pem(text, PEM_read_bio_X509, X509_free);
    if (!certificate) object[name].throw_invalid_value("must be a certificate in PEM");
    return certificate;
  };
  if (object["ca"]) copy_certificate("ca");
  if (!object["certificate"] && !object["key"]) return tls;

  const auto certificate = copy_certificate("certificate");
  const auto key =
      parse_pem(tls["key"] = read_pem_text(object["key"]), PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) object["key"].throw_invalid_value("must be a private key in PEM, with no passphrase");
  // libcurl reuses connections by certificate alone, so this check also stops a partner from using another's.
  const bool matches = X509_check_private_key(certificate.get(), key.get());
  ERR_clear_error();
  if (!matches) object["key"].throw_invalid_value("is not the key of tls.certificate");
  return tls;
}

}  // namespace

std::string read_pem_text(json::Value value) {
  std::string text(value.get_string(pem_bytes_max));
  const std::size_t begin = text.find("-----BEGIN ");
  if (begin == std::string::npos)
    value.throw_invalid_value("must be PEM text, from -----BEGIN on, and not a file's name");
  text.erase(0, begin);
  std::erase(text, '\r');
  return text + '\n';
}

void read_partner_credentials(json::Value body, const delivery::PartnerUrl& url,
                              const EngineSettings& engine_settings, Entity& partner) {
  const delivery::CredentialVault vault(engine_settings.node.keyring);
  const bool http = delivery::is_http_url(url.scheme);
  for (const std::string_view field : {"secret", "auth", "tls", "headers"}) {
    const json::Value value = body[field];
    if (!value.is_present()) continue;
    auto& sealed = *partner.partner->credentials.emplace_back(std::make_unique<schema::SealedT>());
    sealed.field = field;
    // An empty ciphertext makes the shard remove the credential.
    if (!value) continue;

    Credential credential;
    if (field == "auth") {
      credential = read_partner_auth(value, url, engine_settings);
    } else if (field == "tls") {
      if (url.scheme == "http" || url.scheme == "sftp")
        value.throw_invalid_value("is only for an https, ftp or ftps url");
      credential = read_partner_tls(value);
    } else {
      if (!http) value.throw_invalid_value("is only for an http or https url");
      credential = field == "secret" ? read_webhook_secrets(value) : read_partner_headers(value);
      if (credential.empty()) continue;
    }
    sealed = vault.seal(partner.domain, partner.name, field, credential);
    if (field != "headers") continue;
    for (const auto& [name, header_value] : credential) sealed.hint.push_back(name);
  }
}

}  // namespace waybill::api

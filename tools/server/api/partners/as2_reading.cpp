#include "actors/executors/delivery/partner_url.hpp"
#include "events/as2/profile.hpp"
#include "events/as2/protocol.hpp"
#include "tools/server/api/partners/as2_json.hpp"
#include "tools/server/api/partners/partner_json.hpp"

namespace waybill::api {
namespace {

/// Of each side.
constexpr std::size_t as2_certificates_max = 2;
constexpr Millis mdn_timeout_ms_max = 30 * Millis{86'400'000};

std::string read_as2_id(json::Value value) {
  const std::string_view id = value.get_string();
  if (!as2::is_valid_id(id)) value.throw_invalid_value("must be 1 to 128 printable ASCII characters");
  if (id.starts_with(' ') || id.ends_with(' '))
    value.throw_invalid_value("must not begin or end with a space");
  return std::string(id);
}

/// For one PEM text, or an array of them.
std::vector<json::Value> list_pem_values(json::Value value) {
  if (!value) return {};
  if (!value.has_type(json::Type::array)) return {value};
  std::vector<json::Value> items;
  for (const json::Value item : value.get_items(as2_certificates_max)) items.push_back(item);
  return items;
}

as2::Certificates read_as2_certificates(json::Value value,
                                        std::vector<std::unique_ptr<schema::CertificateT>>& details) {
  as2::Certificates certificates;
  for (const json::Value item : list_pem_values(value)) {
    try {
      certificates.append_range(as2::parse_certificates(read_pem_text(item)));
    } catch (const std::invalid_argument& error) {
      item.throw_invalid_value(error.what());
    }
  }
  if (certificates.size() > as2_certificates_max)
    value.throw_invalid_value("must have one or two certificates");
  for (const as2::Certificate& certificate : certificates)
    details.push_back(std::make_unique<schema::CertificateT>(certificate.details));
  return certificates;
}

void read_as2_keys(json::Value value, as2::Certificates certificates, const delivery::CredentialVault& vault,
                   Entity& partner) {
  for (const json::Value item : list_pem_values(value)) {
    try {
      as2::assign_private_keys(certificates, read_pem_text(item));
    } catch (const std::invalid_argument& error) {
      item.throw_invalid_value(error.what());
    }
  }
  for (const as2::Certificate& certificate : certificates) {
    if (!certificate.private_key) continue;
    delivery::Credential key;
    key.emplace(certificate.details.sha256, as2::format_private_key(certificate));
    auto sealed = std::make_unique<schema::SealedT>(vault.seal(partner.domain, partner.name, "as2", key));
    sealed->hint = {certificate.details.sha256};
    partner.partner->credentials.push_back(std::move(sealed));
  }
}

void read_mdn_settings(json::Value object, schema::As2T& settings) {
  if (const auto mode = object["mdn"])
    settings.mdn = static_cast<schema::MdnMode>(mode.get_choice_index({"sync", "async", "none"}));
  if (const auto timeout = object["mdn_timeout_ms"])
    settings.mdn_timeout_ms = timeout.get_integer(1, mdn_timeout_ms_max);
  const json::Value url = object["mdn_url"];
  if (!url) {
    if (settings.mdn != schema::MdnMode::async) return;
    url.throw_invalid_value(
        "is required with mdn \"async\": the URL at which the partner reaches this server's /as2");
  }
  try {
    settings.mdn_url = delivery::PartnerUrl::parse(url.get_nonempty_string()).text;
  } catch (const std::invalid_argument& error) {
    url.throw_invalid_value(error.what());
  }
  if (!delivery::is_http_url(settings.mdn_url)) url.throw_invalid_value("must be http or https");
}

void read_security_settings(json::Value object, schema::As2T& settings) {
  const auto read_flag = [&](std::string_view name, bool& flag) {
    if (const auto value = object[name]) flag = value.get_boolean();
  };
  read_flag("sign", settings.sign);
  read_flag("encrypt", settings.encrypt);
  read_flag("compress", settings.compress);
  read_flag("signed_mdn", settings.signed_mdn);
  read_flag("require_signature", settings.require_signature);
  settings.require_encryption = settings.encrypt;
  read_flag("require_encryption", settings.require_encryption);
  if (const auto digest = object["digest"]) {
    settings.digest = static_cast<schema::As2Digest>(
        digest.get_choice_index({"sha1", "sha224", "sha256", "sha384", "sha512"}));
  }
  if (const auto cipher = object["cipher"])
    settings.cipher =
        static_cast<schema::As2Cipher>(cipher.get_choice_index({"aes128", "aes192", "aes256", "3des"}));
}

void check_required_certificates(json::Value object, const schema::As2T& settings) {
  if (settings.certificates.empty() && (settings.sign || settings.require_encryption))
    object["certificate"].throw_invalid_value("is required unless sign and require_encryption are false");
  const bool verifies_mdn = settings.signed_mdn && settings.mdn != schema::MdnMode::none;
  if (settings.partner_certificates.empty() && (settings.encrypt || verifies_mdn))
    object["partner_certificate"].throw_invalid_value("is required unless encrypt and signed_mdn are false");
}

}  // namespace

void read_as2_settings(json::Value object, const delivery::CredentialVault& vault, Entity& partner) {
  object.require_object({"local_id", "partner_id", "certificate", "key", "partner_certificate", "sign",
                         "encrypt", "compress", "digest", "cipher", "mdn", "signed_mdn", "mdn_url",
                         "mdn_timeout_ms", "require_signature", "require_encryption", "certificate_details"});
  const std::string& url = partner.partner->url;
  if (!url.empty() && !delivery::is_http_url(url))
    object.throw_invalid_value("is only for an http or https url");
  schema::As2T& settings = *(partner.partner->as2 = std::make_unique<schema::As2T>());
  settings.local_id = read_as2_id(object["local_id"]);
  settings.partner_id = read_as2_id(object["partner_id"]);
  read_security_settings(object, settings);
  read_mdn_settings(object, settings);
  as2::Certificates certificates = read_as2_certificates(object["certificate"], settings.certificates);
  read_as2_certificates(object["partner_certificate"], settings.partner_certificates);
  check_required_certificates(object, settings);
  read_as2_keys(object["key"], std::move(certificates), vault, partner);
}

}  // namespace waybill::api

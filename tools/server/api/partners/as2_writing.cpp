#include "tools/server/api/partners/as2_json.hpp"

namespace waybill::api {
namespace {

using StoredCertificates = std::vector<std::unique_ptr<schema::CertificateT>>;

void write_pem_list(JsonWriter& out, const StoredCertificates& certificates) {
  out.begin_array();
  for (const auto& certificate : certificates) out.string(certificate->pem);
  out.end_array();
}

void write_certificate_details(JsonWriter& out, std::string_view owner,
                               const StoredCertificates& certificates) {
  for (const auto& certificate : certificates) {
    out.begin_object().key("owner").string(owner).key("subject").string(certificate->subject);
    out.key("sha256").string(certificate->sha256).key("valid_from").time(certificate->valid_from);
    out.key("expires_at").time(certificate->expires_at).end_object();
  }
}

}  // namespace

void write_as2_settings(JsonWriter& out, const schema::As2T* settings) {
  if (!settings) {
    out.null();
    return;
  }
  out.begin_object()
      .key("local_id")
      .string(settings->local_id)
      .key("partner_id")
      .string(settings->partner_id);
  write_pem_list(out.key("certificate"), settings->certificates);
  write_pem_list(out.key("partner_certificate"), settings->partner_certificates);
  out.key("sign").boolean(settings->sign).key("encrypt").boolean(settings->encrypt);
  out.key("compress").boolean(settings->compress).key("digest").string(EnumNameAs2Digest(settings->digest));
  out.key("cipher").string(
      settings->cipher == schema::As2Cipher::triple_des ? "3des" : EnumNameAs2Cipher(settings->cipher));
  out.key("mdn").string(EnumNameMdnMode(settings->mdn)).key("signed_mdn").boolean(settings->signed_mdn);
  out.key("mdn_url").string_or_null(settings->mdn_url).key("mdn_timeout_ms").number(settings->mdn_timeout_ms);
  out.key("require_signature").boolean(settings->require_signature);
  out.key("require_encryption").boolean(settings->require_encryption);
  out.key("certificate_details").begin_array();
  write_certificate_details(out, "local", settings->certificates);
  write_certificate_details(out, "partner", settings->partner_certificates);
  out.end_array().end_object();
}

}  // namespace waybill::api

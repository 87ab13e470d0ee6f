#include "events/as2/signature.hpp"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "events/as2/ber.hpp"
#include "events/as2/error.hpp"
#include "events/as2/openssl.hpp"
#include "events/as2/transfer_encoding.hpp"
#include "events/support/json/names.hpp"
#include "events/support/random.hpp"

namespace waybill::as2 {
namespace {

/// Each costs an RSA operation for each trusted certificate.
constexpr int signers_max = 8;

/// Omits the certificates and CRLs, which take OpenSSL longer to decode than the signature takes to verify.
CmsPtr parse_signed_data(std::string_view bytes) {
  ber::CmsCursor cursor(bytes);
  // The version, the digest algorithms and the content's type.
  bool is_complete =
      cursor.enter_content_info() && cursor.copy_element() && cursor.copy_element() && cursor.copy_element();
  while (is_complete && (cursor.is_at(ber::constructed_0_tag) || cursor.is_at('\xa1')))
    is_complete = cursor.skip_element();
  return is_complete && cursor.copy_element() ? parse_cms(cursor.get_copy()) : nullptr;
}

DigestAlgorithm get_signer_digest(CMS_SignerInfo* signer, const Digests& digests) {
  X509_ALGOR* identifier = nullptr;
  CMS_SignerInfo_get0_algs(signer, nullptr, nullptr, &identifier, nullptr);
  const char* name = OBJ_nid2sn(OBJ_obj2nid(identifier->algorithm));
  const std::optional<DigestAlgorithm> algorithm = parse_digest_name(name ? name : "");
  if (algorithm && std::ranges::contains(digests.algorithms(), *algorithm)) return *algorithm;
  throw Error(fmt::format("the signature uses the digest {}, which {}", name ? name : "",
                          algorithm ? "differs from micalg" : "is not supported"),
              modifier::integrity_check_failed);
}

std::string describe_signer(CMS_SignerInfo* signer) {
  X509_NAME* issuer = nullptr;
  ASN1_INTEGER* serial_number = nullptr;
  CMS_SignerInfo_get0_signer_id(signer, nullptr, &issuer, &serial_number);
  if (!issuer || !serial_number) return "another certificate";
  return fmt::format(
      "a certificate with the issuer \"{}\" and the serial number {}", make_excerpt(format_x509_name(issuer)),
      make_excerpt(print_to_string([&](BIO* output) { i2a_ASN1_INTEGER(output, serial_number); })));
}

}  // namespace

SignedFrame sign_entity(const Digests& digests, DigestAlgorithm algorithm, const Certificate& signer) {
  const ErrorQueueGuard guard;
  constexpr unsigned flags = CMS_BINARY | CMS_DETACHED | CMS_PARTIAL | CMS_NOSMIMECAP;
  const CmsPtr cms(CMS_sign(nullptr, nullptr, nullptr, nullptr, flags));
  check_openssl(cms &&
                    CMS_add1_signer(cms.get(), signer.x509.get(), signer.private_key.get(),
                                    get_openssl_digest(algorithm), flags) &&
                    CMS_dataFinal(cms.get(), digests.get_chain()),
                "sign");
  const std::string boundary = generate_boundary();
  SignedFrame frame;
  frame.headers.emplace_back(
      "Content-Type",
      fmt::format(R"(multipart/signed; protocol="application/pkcs7-signature"; micalg={}; boundary="{}")",
                  get_digest_name(algorithm), boundary));
  frame.prefix = fmt::format("--{}\r\n", boundary);
  frame.suffix = fmt::format(
      "\r\n--{0}\r\nContent-Type: application/pkcs7-signature; name=smime.p7s\r\n"
      "Content-Transfer-Encoding: base64\r\nContent-Disposition: attachment; filename=smime.p7s\r\n\r\n"
      "{1}\r\n--{0}--\r\n",
      boundary, encode_base64_lines(encode_cms(*cms)));
  return frame;
}

Digests start_signed_digests(const MimeHeaders& headers) {
  // Some products declare sha1 whatever they use.
  if (const auto declared = parse_digest_name(get_parameter(headers.get("Content-Type"), "micalg")))
    return Digests({*declared, DigestAlgorithm::sha256});
  return Digests({std::from_range, schema::EnumValuesAs2Digest()});
}

VerifiedSignature verify_signature(const Digests& digests, std::string_view signature_part,
                                   const Certificates& trusted) {
  const ErrorQueueGuard guard;
  const CmsPtr cms = parse_signed_data(decode_cms_body(MimeEntity::parse(signature_part)));
  STACK_OF(CMS_SignerInfo)* const signers = cms ? CMS_get0_SignerInfos(cms.get()) : nullptr;
  const int signer_count = std::min(sk_CMS_SignerInfo_num(signers), signers_max);
  if (signer_count <= 0) throw Error("the signature is malformed", modifier::authentication_failed);

  bool is_signer_trusted = false;
  for (int index = 0; index < signer_count; ++index) {
    CMS_SignerInfo* const signer = sk_CMS_SignerInfo_value(signers, index);
    const DigestAlgorithm algorithm = get_signer_digest(signer, digests);
    const bool has_signed_attributes = CMS_signed_get_attr_count(signer) >= 0;
    for (const Certificate& certificate : trusted) {
      CMS_SignerInfo_set1_signer_cert(signer, certificate.x509.get());
      // With signed attributes, the first call checks the signature and the second only compares the digest.
      if (has_signed_attributes && CMS_SignerInfo_verify(signer) <= 0) continue;
      if (CMS_SignerInfo_verify_content(signer, digests.get_chain()) > 0) return {algorithm, &certificate};
      is_signer_trusted |=
          has_signed_attributes || CMS_SignerInfo_cert_cmp(signer, certificate.x509.get()) == 0;
    }
  }
  if (is_signer_trusted)
    throw Error("the content differs from what was signed", modifier::integrity_check_failed);
  throw Error("the signature does not verify with as2.partner_certificate; it names " +
                  describe_signer(sk_CMS_SignerInfo_value(signers, 0)),
              modifier::authentication_failed);
}

std::string generate_boundary() { return "waybill_" + absl::BytesToHexString(generate_random_bytes(16)); }

}  // namespace waybill::as2

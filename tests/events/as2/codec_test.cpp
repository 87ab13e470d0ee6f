#include <boost/test/unit_test.hpp>

#include "events/as2/error.hpp"
#include "events/as2/mdn_reader.hpp"
#include "events/as2/message_reader.hpp"
#include "events/as2/signature.hpp"
#include "events/as2/transfer_encoding.hpp"
#include "events/partner/as2_settings.hpp"
#include "tests/events/as2/test_profile.hpp"

namespace waybill::as2 {
namespace {

using Parts = std::vector<std::string>;

std::string read_in_slices(const MimeEntity& message, std::size_t slice_size) {
  const Profile profile = make_test_profile({});
  std::string content;
  MessageReader reader(profile, message.headers, [&](std::string_view bytes) { content += bytes; });
  for (std::size_t offset = 0; offset < message.body.size(); offset += slice_size)
    reader.write(std::string_view(message.body).substr(offset, slice_size));
  reader.finish();
  return content;
}

Parts split_body(const std::string& body) {
  return MimeEntity::parse("Content-Type: multipart/mixed;\n\tBoundary=\"b;1\"\n\n" + body).split_parts();
}

std::optional<schema::FailureCause> evaluate_disposition(const std::string& disposition) {
  Mdn mdn;
  mdn.original_message_id = "id";
  mdn.disposition = "automatic-action/MDN-sent-automatically; " + disposition;
  mdn.mic = "AAAA, sha-256";
  return evaluate_mdn(mdn, {.message_id = "<id>", .mics = {"AAAA"}, .requires_mic = true}).failure;
}

BOOST_AUTO_TEST_CASE(message_round_trips_however_the_stream_is_split) {
  for (int layers = 0; layers < 8; ++layers) {
    const Profile profile = make_test_profile({(layers & 1) != 0, (layers & 2) != 0, (layers & 4) != 0});
    for (const std::string document : {"", "\r", "\n--waybill_\r\n\r"}) {
      for (const std::size_t slice_size : {1, 7, 4096})
        BOOST_TEST(read_in_slices(write_test_message(profile, document), slice_size) == document);
    }
  }
}

BOOST_AUTO_TEST_CASE(multipart_keeps_line_ends_and_lines_that_only_resemble_a_boundary) {
  BOOST_TEST(split_body("preamble\r\n--b;1 \r\na\n\r\n--b;1\r\n--b;1x\r\n--b;12\r\n--b;1--") ==
             (Parts{"a\n", "--b;1x\r\n--b;12"}));
  BOOST_TEST(split_body("--b;1\na\r\n--b;1\nb\n--b;1--\nepilogue") == (Parts{"a\r", "b"}));
  BOOST_CHECK_THROW(split_body("--b;1\r\na\r\n--b;1\r\n"), Error);
}

BOOST_AUTO_TEST_CASE(signature_covers_an_entity_whose_lines_end_in_lf) {
  const std::string entity = "Content-Type: text/plain\n\na\nb\n";
  Digests digests({DigestAlgorithm::sha256});
  digests.add(entity);
  const SignedFrame frame =
      sign_entity(digests, DigestAlgorithm::sha256, make_test_profile({}).local_certificates[0]);
  std::string body = frame.prefix + entity + frame.suffix;
  std::erase(body, '\r');
  BOOST_TEST(read_in_slices({frame.headers, body}, 5) == "a\nb\n");
  BOOST_CHECK_THROW(
      read_in_slices({frame.headers, frame.prefix + "Content-Type: text/plain\n\na\r\nb\n" + frame.suffix},
                     5),
      Error);
}

BOOST_AUTO_TEST_CASE(transfer_encodings_are_decoded) {
  const auto read_encoded = [](const std::string& encoding, const std::string& body) {
    return read_in_slices(MimeEntity::parse("Content-Transfer-Encoding: " + encoding + "\r\n\r\n" + body), 1);
  };
  BOOST_TEST(read_encoded("BASE64", "YWJj\r\nZA==\r\n") == "abcd");
  BOOST_TEST(read_encoded("quoted-printable", "a=3D=\r\nb=0a\r\n") == "a=b\n\r\n");
  BOOST_CHECK_THROW(read_encoded("base64", "YQ==YQ=="), Error);
  BOOST_CHECK_THROW(read_encoded("quoted-printable", "=zz"), Error);
  BOOST_CHECK_THROW(read_encoded("x-uuencode", ""), Error);

  MimeEntity encrypted = write_test_message(make_test_profile({.encrypt = true}), "abc");
  encrypted.body = encode_base64_lines(encrypted.body);
  BOOST_TEST(read_in_slices(encrypted, 3) == "abc");
}

BOOST_AUTO_TEST_CASE(headers_are_limited_to_16_kib) {
  BOOST_TEST(MimeEntity::parse("A: " + std::string(16'000, 'a') + "\r\n\r\nbody").body == "body");
  BOOST_CHECK_THROW(MimeEntity::parse("A: " + std::string(16'384, 'a') + "\r\n\r\nbody"), Error);
}

BOOST_AUTO_TEST_CASE(file_name_cannot_add_a_header) {
  for (const std::string name : {"a\"; b\\.edi", "a\r\nAS2-From: b", "größe"}) {
    MimeHeaders headers;
    headers.emplace_back("Content-Disposition", format_attachment(name));
    const MimeHeaders parsed = MimeHeaders::parse(headers.format());
    BOOST_TEST(parsed.size() == 1U);
    BOOST_TEST(parsed.get_file_name() == name);
  }
}

BOOST_AUTO_TEST_CASE(only_processed_and_warnings_are_successes) {
  for (const char* success : {"processed", "Processed/Warning: duplicate-document"})
    BOOST_TEST(!evaluate_disposition(success), success);
  for (const char* failure :
       {"processed/error: a; processed", "failed/Failure: b", "deleted", "processed/warning,error"})
    BOOST_TEST((evaluate_disposition(failure) == schema::FailureCause::document), failure);
}

BOOST_AUTO_TEST_CASE(certificate_alert_is_due_30_days_ahead_and_then_daily) {
  constexpr Millis day_ms = 86'400'000;
  schema::As2T settings;
  BOOST_TEST(plan_certificate_alert(settings, {}).due_at == 0);
  settings.certificates.push_back(
      std::make_unique<schema::CertificateT>(schema::CertificateT{.expires_at = 200 * day_ms}));
  settings.partner_certificates.push_back(
      std::make_unique<schema::CertificateT>(schema::CertificateT{.expires_at = 100 * day_ms}));
  const CertificateAlert previous{.raised_at = 75 * day_ms, .expires_at = 100 * day_ms};
  BOOST_TEST(plan_certificate_alert(settings, {}).due_at == 70 * day_ms);
  BOOST_TEST(plan_certificate_alert(settings, previous).due_at == 76 * day_ms);
  settings.partner_certificates.clear();
  BOOST_TEST(plan_certificate_alert(settings, previous).due_at == 170 * day_ms);
}

}  // namespace
}  // namespace waybill::as2

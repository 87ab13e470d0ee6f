#include "events/as2/mdn_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/as2/error.hpp"
#include "events/as2/protocol.hpp"
#include "events/as2/signature.hpp"
#include "events/as2/transfer_encoding.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/text.hpp"

namespace waybill::as2 {
namespace {

constexpr std::size_t mdn_text_bytes_max = 2 << 10, quoted_field_bytes_max = 300;

void read_report(const MimeEntity& report, Mdn& mdn) {
  for (const std::string& bytes : report.split_parts()) {
    const MimeEntity part = MimeEntity::parse(bytes);
    const std::string media_type = part.headers.get_media_type();
    if (media_type == "message/disposition-notification") {
      const MimeHeaders fields = MimeHeaders::parse(decode_body(part));
      mdn.original_message_id = fields.get("Original-Message-ID");
      mdn.disposition = fields.get("Disposition");
      mdn.mic = fields.get("Received-Content-MIC");
    } else if (mdn.text.empty() && (media_type.empty() || media_type.starts_with("text/"))) {
      mdn.text = to_valid_utf8(trim_whitespace(decode_body(part)), mdn_text_bytes_max);
    }
  }
  if (mdn.disposition.empty()) throw Error("the MDN has no Disposition");
}

/// What follows the mode, such as `processed/error: decryption-failed`.
std::string_view get_disposition_type(const Mdn& mdn) {
  std::string_view disposition = mdn.disposition;
  if (disposition.substr(0, disposition.find(':')).contains(';')) pop_until(disposition, ';');
  return trim_whitespace(disposition);
}

bool is_processed(const Mdn& mdn) {
  std::string_view type = get_disposition_type(mdn);
  std::string outcome = to_lower_case(pop_until(type, ':'));
  std::erase(outcome, ' ');
  return outcome == "processed" || outcome == "processed/warning";
}

std::string quote_field(std::string_view value) { return to_valid_utf8(value, quoted_field_bytes_max); }

/// For an MDN that reports success.
std::string find_mismatch(const Mdn& mdn, const schema::ExpectedMdnT& expected) {
  if (get_bare_message_id(mdn.original_message_id) != get_bare_message_id(expected.message_id)) {
    return fmt::format("its Original-Message-ID is \"{}\", not {}", quote_field(mdn.original_message_id),
                       expected.message_id);
  }
  if (mdn.mic.empty()) return expected.requires_mic ? "it has no Received-Content-MIC" : "";
  std::string_view field = mdn.mic;
  std::string digest(pop_until(field, ','));
  std::erase_if(digest, [](char character) { return character == ' ' || character == '\t'; });
  if (std::ranges::contains(expected.mics, digest)) return {};
  return fmt::format("its MIC is \"{}\", but that of the message is {}", quote_field(mdn.mic),
                     expected.mics.at(0));
}

}  // namespace

std::optional<Mdn> Mdn::parse(const MimeEntity& entity) {
  Mdn mdn;
  const std::string media_type = entity.headers.get_media_type();
  if (media_type == "multipart/report") {
    read_report(entity, mdn);
    return mdn;
  }
  if (media_type != "multipart/signed") return std::nullopt;
  std::vector<std::string> parts = entity.split_parts();
  if (parts.size() != 2) throw Error("multipart/signed must have two parts");
  const MimeEntity report = MimeEntity::parse(parts[0]);
  if (report.headers.get_media_type() != "multipart/report") return std::nullopt;
  read_report(report, mdn);
  mdn.signed_headers = entity.headers;
  mdn.signed_part = std::move(parts[0]);
  mdn.signature_part = std::move(parts[1]);
  return mdn;
}

std::string Mdn::find_signature_error(const Certificates& trusted) const try {
  if (signed_headers.empty()) return "it is not signed";
  Digests digests = start_signed_digests(signed_headers);
  digests.add(signed_part);
  verify_signature(digests, signature_part, trusted);
  return {};
} catch (const Error& error) {
  return error.what();
}

MdnVerdict evaluate_mdn(const Mdn& mdn, const schema::ExpectedMdnT& expected,
                        const std::string& signature_error) {
  MdnVerdict verdict{.message = "MDN: " + quote_field(get_disposition_type(mdn))};
  JsonWriter json(verdict.output);
  json.begin_object()
      .key("message_id")
      .string(mdn.original_message_id)
      .key("disposition")
      .string(mdn.disposition);
  json.key("mic").string_or_null(mdn.mic);
  json.key("signed").boolean(expected.requires_signature && signature_error.empty());
  json.key("text").string_or_null(mdn.text).end_object();

  if (!is_processed(mdn)) {
    verdict.failure = schema::FailureCause::document;
    if (!mdn.text.empty()) verdict.message += " (" + quote_field(mdn.text) + ")";
  } else if (const std::string error =
                 signature_error.empty() ? find_mismatch(mdn, expected) : signature_error;
             !error.empty()) {
    // The partner says that it has processed the document, and may process a repeat too.
    verdict.failure = schema::FailureCause::uncertain;
    verdict.message += ", but " + error;
  }
  return verdict;
}

}  // namespace waybill::as2

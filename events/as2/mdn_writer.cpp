#include "events/as2/mdn_writer.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/as2/protocol.hpp"
#include "events/as2/signature.hpp"

namespace waybill::as2 {
namespace {

/// The MDN is 7bit, and the sender's text must not add a line to it.
std::string to_printable_ascii(std::string_view text) {
  std::string printable(text.substr(0, message_id_bytes_max));
  std::ranges::replace_if(printable, [](char character) { return !absl::ascii_isprint(character); }, '?');
  return printable;
}

MimeEntity make_report(const MimeHeaders& message_headers, std::string_view disposition, std::string_view mic,
                       std::string_view text) {
  const std::string recipient = "rfc822; " + to_printable_ascii(message_headers.get("AS2-To"));
  MimeHeaders fields{
      {{"Reporting-UA", "waybill"},
       {"Original-Recipient", recipient},
       {"Final-Recipient", recipient},
       {"Original-Message-ID", to_printable_ascii(message_headers.get("Message-ID"))},
       {"Disposition", fmt::format("automatic-action/MDN-sent-automatically; {}", disposition)}}};
  if (!mic.empty()) fields.emplace_back("Received-Content-MIC", to_printable_ascii(mic));
  const std::string boundary = generate_boundary();
  MimeEntity report;
  report.headers.emplace_back(
      "Content-Type",
      fmt::format(R"(multipart/report; report-type=disposition-notification; boundary="{}")", boundary));
  report.body = fmt::format(
      "--{0}\r\nContent-Type: text/plain\r\nContent-Transfer-Encoding: 7bit\r\n\r\n{1}\r\n\r\n"
      "--{0}\r\nContent-Type: message/disposition-notification\r\nContent-Transfer-Encoding: "
      "7bit\r\n\r\n{2}\r\n\r\n"
      "--{0}--\r\n",
      boundary, to_printable_ascii(text), fields.format());
  return report;
}

MimeEntity complete_mdn(MimeEntity mdn, const MimeHeaders& message_headers, const Profile* profile,
                        Timestamp now) {
  const MdnRequest request = MdnRequest::parse(message_headers);
  if (request.is_signed && profile && !profile->local_certificates.empty()) {
    const DigestAlgorithm algorithm = request.digest.value_or(profile->settings.digest);
    const std::string report = mdn.format();
    Digests digests({algorithm});
    digests.add(report);
    SignedFrame frame = sign_entity(digests, algorithm, select_certificate(profile->local_certificates, now));
    mdn = {std::move(frame.headers), frame.prefix + report + frame.suffix};
  }
  const auto get_id = [&](std::string_view name) {
    return to_printable_ascii(unquote_string(message_headers.get(name)));
  };
  mdn.headers.append_range(make_routing_headers(get_id("AS2-To"), get_id("AS2-From"),
                                                fmt::format("<{}@mdn>", generate_boundary()), now));
  mdn.headers.emplace_back("Subject", "AS2 MDN");
  return mdn;
}

}  // namespace

MimeEntity make_success_mdn(const MimeHeaders& message_headers, const Profile* profile,
                            const std::string& mic, Timestamp now) {
  return complete_mdn(make_report(message_headers, "processed", mic, "The message was received and stored."),
                      message_headers, profile, now);
}

MimeEntity make_error_mdn(const MimeHeaders& message_headers, const Profile* profile, const Error& error,
                          Timestamp now) {
  return complete_mdn(
      make_report(message_headers, fmt::format("processed/error: {}", error.disposition_modifier), {},
                  fmt::format("The message was rejected: {}.", error.what())),
      message_headers, profile, now);
}

}  // namespace waybill::as2

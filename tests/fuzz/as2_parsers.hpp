// Fuzz targets for the MIME, CMS and MDN readers of AS2.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "events/as2/error.hpp"
#include "events/as2/mdn_reader.hpp"
#include "events/as2/message_reader.hpp"
#include "events/as2/message_writer.hpp"
#include "tests/events/as2/test_profile.hpp"

namespace waybill::fuzz {

/// Nothing if the message is rejected.
inline std::optional<std::string> read_as2_message(const as2::MimeHeaders& headers, std::string_view body,
                                                   std::size_t slice_size) try {
  static const as2::Profile profile = as2::make_test_profile({});
  std::string content;
  as2::MessageReader reader(profile, headers, [&](std::string_view bytes) { content += bytes; });
  for (std::size_t offset = 0; offset < body.size(); offset += slice_size)
    reader.write(body.substr(offset, slice_size));
  reader.finish();
  return content;
} catch (const as2::Error&) {
  return std::nullopt;
}

/// Returns the parts, or nothing if the entity is rejected.
inline std::optional<std::vector<std::string>> split_bytewise(const as2::MimeEntity& entity) try {
  std::vector<std::string> parts;
  const as2::SinkPtr reader = as2::make_multipart_reader(entity.headers, [&](std::size_t) {
    parts.emplace_back();
    return std::make_unique<as2::ObserverSink>([&](std::string_view bytes) { parts.back() += bytes; });
  });
  for (const char& byte : entity.body) reader->write({&byte, 1});
  reader->finish();
  return parts;
} catch (const as2::Error&) {
  return std::nullopt;
}

/// The input is a MIME entity.
inline void fuzz_as2_mime(std::string_view input) try {
  static const as2::Profile profile = as2::make_test_profile({});
  const as2::MimeEntity entity = as2::MimeEntity::parse(input);
  if (read_as2_message(entity.headers, entity.body, 1) !=
      read_as2_message(entity.headers, entity.body, input.size() + 1))
    throw std::logic_error("the document depends on how the stream is split");
  if (const auto parts = split_bytewise(entity); parts && *parts != entity.split_parts())
    throw std::logic_error("the parts depend on how the stream is split");
  const std::optional<as2::Mdn> mdn = as2::Mdn::parse(entity);
  if (!mdn) return;
  const std::string signature_error = mdn->find_signature_error(profile.partner_certificates);
  if (signature_error.empty()) throw std::logic_error("a forged signature verifies");
  as2::evaluate_mdn(*mdn, {.message_id = "<a>", .mics = {"b"}}, input.size() % 2 ? signature_error : "");
} catch (const as2::Error&) {
  return;
}

/// The first byte selects the layers. The next three change one byte of a valid message, and the rest is its
/// document.
inline void fuzz_as2_layers(std::string_view input) {
  if (input.size() < 4) return;
  const auto get_byte = [&](std::size_t index) -> std::size_t {
    return static_cast<unsigned char>(input[index]);
  };
  static const auto profiles = [] {
    std::vector<as2::Profile> all;
    for (int layers = 0; layers < 8; ++layers)
      all.push_back(as2::make_test_profile(
          {.sign = (layers & 1) != 0, .encrypt = (layers & 2) != 0, .compress = (layers & 4) != 0}));
    return all;
  }();
  const as2::Profile& profile = profiles[get_byte(0) % profiles.size()];
  const std::string_view document = input.substr(4);
  as2::MimeEntity message = as2::write_test_message(profile, document);
  if (read_as2_message(message.headers, message.body, get_byte(3) + 1) != document)
    throw std::logic_error("a document does not round-trip");
  if (message.body.empty()) return;
  message.body[(get_byte(1) << 8 | get_byte(2)) % message.body.size()] = input[3];
  const std::optional<std::string> content =
      read_as2_message(message.headers, message.body, message.body.size());
  // An encrypted message's initialization vector can change its Content-Type, and so make it unsigned.
  if (profile.settings.sign && !profile.settings.encrypt && content && content != document)
    throw std::logic_error("a modified document verifies");
}

}  // namespace waybill::fuzz

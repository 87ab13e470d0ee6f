// Splits a stream into MIME entities and parts. It passes their bytes on unchanged, whatever the line ends.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "events/as2/mime_headers.hpp"
#include "events/as2/sink.hpp"

namespace waybill::as2 {

/// Reads an entity's headers, and passes its body to the sink that `open_body` returns for them.
SinkPtr make_entity_reader(std::function<SinkPtr(const MimeHeaders&)> open_body);

/// Reads the body of the multipart entity that has `headers`. Passes each part, with its own headers, to the
/// sink that `open_part` returns.
SinkPtr make_multipart_reader(const MimeHeaders& headers,
                              std::function<SinkPtr(std::size_t index)> open_part);

/// For entities that are small enough to be in memory.
struct MimeEntity {
  static MimeEntity parse(std::string_view bytes);
  /// The bytes of each part of a multipart entity.
  std::vector<std::string> split_parts() const;
  std::string format() const { return headers.format() + "\r\n" + body; }

  MimeHeaders headers;
  std::string body;
};

}  // namespace waybill::as2

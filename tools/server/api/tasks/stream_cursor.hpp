// The position of an event stream. It is valid on every node.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "events/commit/ids.hpp"
#include "events/support/request_error.hpp"

namespace waybill::api {

/// For each shard that the stream reads, the lowest unread position.
using StreamCursor = std::map<ShardId, Position>;

/// Appends `cursor` in the format of an event's `id`.
void append_cursor(std::string& out, const StreamCursor& cursor);
/// Parses the output of `append_cursor`, or throws a RequestError. Empty `text` is an empty cursor.
StreamCursor parse_cursor(std::string_view text);

inline RequestError make_cursor_past_end_error() {
  return make_invalid_request(
      "the cursor is past the end of this server's journal; omit the header Last-Event-ID, or delete the "
      "--cursor-file of waybill watch");
}

}  // namespace waybill::api

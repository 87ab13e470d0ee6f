#include "tools/server/api/tasks/stream_cursor.hpp"

#include <charconv>

#include <fmt/compile.h>

#include "events/support/request_error.hpp"

namespace waybill::api {

void append_cursor(std::string& out, const StreamCursor& cursor) {
  for (const auto& [shard, position] : cursor) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:x}."), position * shard_count_max + shard);
  }
}

StreamCursor parse_cursor(std::string_view text) {
  StreamCursor cursor;
  while (!text.empty()) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 16);
    const Position position = number / shard_count_max;
    if (error != std::errc{} || end == text.end() || *end != '.' || get_commit_number(position) == 0 ||
        !cursor.emplace(number % shard_count_max, position).second) {
      throw make_invalid_request("Last-Event-ID is not valid; pass the id of the last event received");
    }
    text = {end + 1, text.end()};
  }
  return cursor;
}

}  // namespace waybill::api

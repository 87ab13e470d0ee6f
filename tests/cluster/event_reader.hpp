// A client of GET /v1/events.
#pragma once

#include <set>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {

struct EventReader {
  /// Reads one connection, which resumes at `last_id`, until `is_done` returns true. It is called after each
  /// event and keep-alive comment. Throws if the stream ends first.
  void read_until(const Api& node, const std::function<bool()>& is_done) {
    std::size_t begin = 0;
    bool has_finished = false;
    const auto parse_blocks = [&](const std::string& text) {
      for (std::size_t end = 0; !has_finished && (end = text.find("\n\n", begin)) != text.npos;) {
        const std::string block = text.substr(begin, end - begin);
        begin = end + 2;
        const std::size_t id = block.find("id: ") + 4, data = block.find("data: ");
        last_id = block.substr(id, block.find('\n', id) - id);
        if (data != block.npos) events.push_back(parse_json(block.substr(data + 6)));
        has_finished = is_done();
      }
      return has_finished;
    };
    const HttpReply reply = node.send({.url = "/v1/events",
                                       .headers = {{"Last-Event-ID", last_id}},
                                       .timeout_ms = 3 * default_timeout_ms,
                                       .should_stop = parse_blocks});
    if (!has_finished)
      throw std::runtime_error("the event stream of " + node.url + " ended: " + reply.text.substr(0, 300));
  }

  /// Sets `last_id` to the current end of the stream.
  void seek_to_end(const Api& node) {
    read_until(node, [] { return true; });
  }

  /// Returns the task id of each received event of `service`.
  std::multiset<std::string> list_task_ids(const char* service) const {
    std::multiset<std::string> ids;
    for (const Json& event : events) {
      if (get_value(event, "/service") == service) ids.insert(get_string(event, "/task"));
    }
    return ids;
  }

  std::string last_id;
  std::vector<Json> events;
};

}  // namespace waybill::test

// A server that runs its shards on several threads, and helpers to see which shard holds what.
#pragma once

#include <ranges>
#include <set>

#include "events/commit/ids.hpp"
#include "events/support/id_text.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {

inline ShardId get_id_shard(const std::string& id) { return get_task_shard(parse_id(id).value()); }

struct ShardsFixture : Server {
  ShardsFixture() : Server({.config = "archive_directory = \"archive\"\nservices.limited.concurrency = 2"}) {}

  Strings submit_all(const boost::json::array& tasks, const std::string& domain = "default") const {
    const Json reply = post("/v1/tasks/batch?domain=" + domain, boost::json::object{{"tasks", tasks}}).ok();
    Strings ids;
    for (const Json& id : reply.at("ids").as_array()) ids.push_back(get_string(id, ""));
    return ids;
  }

  /// Reads every page of the array `member`. `path` ends with a query.
  std::vector<Json> list_all(const std::string& path, const std::string& member) const {
    std::vector<Json> items;
    for (Json next = ""; !next.is_null();) {
      const Json page = get(path + "&cursor=" + get_string(next, "")).ok();
      items.append_range(page.at(member).as_array());
      next = page.at("next");
    }
    return items;
  }
};

}  // namespace waybill::test

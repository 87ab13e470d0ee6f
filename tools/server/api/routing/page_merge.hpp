// Merges the pages that several shards return for one list.
#pragma once

#include "schemas/shard_call_generated.h"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// One shard's page. Add the items in the list's order.
class PagePartWriter {
 public:
  /// `write` is called with a JsonWriter&.
  template <class Write>
  void add_item(std::string sort_key, std::string cursor, const Write& write) {
    schema::PageItemT& item = *part_.items.emplace_back(std::make_unique<schema::PageItemT>());
    item.sort_key = std::move(sort_key);
    item.cursor = std::move(cursor);
    JsonWriter out(item.json);
    write(out);
  }

  std::size_t item_count() const { return part_.items.size(); }

  /// A part that has more is not empty.
  void respond(const Call& call, bool has_more) {
    part_.has_more = has_more;
    call.respond(200, pack(part_));
  }

 private:
  schema::PagePartT part_;
};

enum class SortOrder { ascending, descending };

/// Returns a `Route::merge` that responds with the array `member`, and with `next`.
decltype(Route::merge) make_page_merge(std::string_view member, SortOrder order);

}  // namespace waybill::api

#include "tools/server/api/routing/page_merge.hpp"

#include <algorithm>

namespace waybill::api {
namespace {

struct MergedItem {
  std::string_view get_sort_key() const { return to_view(item->sort_key()); }

  const schema::PageItem* item;
  /// Its shard has further items, which may precede those of the other shards.
  bool ends_page;
};

void respond_with_merged_page(std::string_view member, SortOrder order, const Call& call,
                              const std::vector<std::string>& parts) {
  std::vector<MergedItem> items;
  for (const std::string& bytes : parts) {
    const auto& part = get_root<schema::PagePart>(bytes);
    if (!part.items()) continue;
    for (const schema::PageItem* item : *part.items()) items.push_back({item, false});
    items.back().ends_page = part.has_more();
  }
  std::ranges::sort(items, {}, &MergedItem::get_sort_key);
  if (order == SortOrder::descending) std::ranges::reverse(items);
  const std::size_t limit = call.get_page_limit();
  call.respond_json(200, [&](JsonWriter& out) {
    std::string_view next;
    out.begin_object().key(member).begin_array();
    for (std::size_t index = 0; index < items.size() && next.empty(); ++index) {
      const auto [item, ends_page] = items[index];
      out.raw(to_view(item->json()));
      if (ends_page || (index + 1 == limit && limit < items.size())) next = to_view(item->cursor());
    }
    out.end_array().key("next").string_or_null(next).end_object();
  });
}

}  // namespace

decltype(Route::merge) make_page_merge(std::string_view member, SortOrder order) {
  return std::bind_front(respond_with_merged_page, member, order);
}

}  // namespace waybill::api
